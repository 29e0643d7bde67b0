// Whether each scale suits the golden's values in its block.

#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <vector>

#include "server/core/engine/scan.h"
#include "server/core/engine/stats.h"
#include "server/core/tensor/block_map.h"

namespace precision {

struct ScaleLimits {
  kernels::Codes codes;
  bool has_zero_points = false;
  bool dynamic = true;      // If not, only a scale that is not finite can be at fault.
  bool free_float = false;  // Whether their dtype has the bits to fit any block closely.
  // Scales of these sizes are at the ends of their own range, and so could do no better.
  float bottom = 0;
  float top = 0;
};

// The blocks whose scales do not suit them.
struct ScaleStats {
  enum Fault {
    kTooLarge,    // The block uses under a quarter of the codes' range.
    kLarge,       // Under two thirds, though the scale is a free float.
    kSmall,       // It is clipped, likewise.
    kTooSmall,    // It reaches a third beyond the range.
    kNotANumber,  // The scale is not finite, though the block's golden is.
    kFaults
  };
  struct Block {
    int64_t index;
    float scale;
    float share;  // Of the codes' range, that the golden takes.
  };
  struct Blocks {
    int64_t count = 0;
    std::vector<Block> first;
  };

  std::array<Blocks, kFaults> faulty;
  // Of the first two faults, those with the least scale are kept apart, as that may be a floor.
  std::array<Blocks, kLarge + 1> floored;
  float floor = std::numeric_limits<float>::infinity();
  // The blocks that would be faulty, had their scales not been at the ends of their own range.
  int64_t at_ends = 0;
  // The range of the scales that suit their blocks.
  float least_fitting = std::numeric_limits<float>::infinity();
  float greatest_fitting = 0;

  // Counts the floored blocks among the faulty.
  void DropFloor(int max_samples);
  void Merge(ScaleStats next, int max_samples);
};

class ScaleAudit {
 public:
  // What is known of consecutive blocks.
  struct Blocks {
    // The largest |golden / scale| or, with zero points, how far the highest aim lies above the
    // least code. Under a scale that is not finite it is 1, or infinite if the golden is too.
    std::vector<float> peaks;
    std::vector<float> scales;
    // With zero points: those, and how far the lowest aim lies below the greatest code.
    std::vector<float> zero_points;
    std::vector<float> troughs;

    void Reset(int64_t count, bool has_zero_points);
  };
  // The same for each of some elements.
  struct Elements {
    const float* peaks;
    const float* scales;
    const float* zero_points;
    const float* troughs;
  };

  // What a stretch of elements shows of the blocks that it touches.
  class Part {
   public:
    Part(const ScaleAudit& audit, const Stretch& elements);

    void Add(const Stretch& elements, const Elements& values);
    // Judges the blocks that lie wholly within the stretch.
    void Finish();

   private:
    friend class ScaleAudit;

    const ScaleAudit* audit_;
    Stretch elements_;
    Stretch numbers_;  // Of the blocks.
    Blocks blocks_;
    ScaleStats stats_;
  };

  ScaleAudit(BlockMap map, const ScaleLimits& limits, int max_samples)
      : map_(std::move(map)), limits_(limits), max_samples_(max_samples) {}

  // Parts come in order.
  void Merge(const Part& part);
  const ScaleStats& stats() const { return stats_; }

 private:
  void Judge(const Stretch& numbers, const Blocks& blocks, int64_t at, ScaleStats& stats) const;
  void Count(ScaleStats::Fault fault, const ScaleStats::Block& block, ScaleStats& stats) const;
  void Carry(const Part& part, int64_t first_open);

  BlockMap map_;
  ScaleLimits limits_;
  int max_samples_;
  Blocks open_;  // Those that have been begun and not finished.
  ScaleStats stats_;
};

}  // namespace precision
