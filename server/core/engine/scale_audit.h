// Whether each scale suits the golden's values in its block.

#pragma once

#include <cstdint>
#include <vector>

#include "server/core/engine/scan.h"
#include "server/core/engine/stats.h"
#include "server/core/tensor/block_map.h"

namespace precision {

// Below this many, the blocks that a scan has begun and not finished are held in memory.
inline constexpr int64_t kMaxOpenBlocks = 1 << 22;

class ScaleAudit {
 public:
  // What a stretch of elements shows of the blocks that it touches.
  class Part {
   public:
    Part(const ScaleAudit& audit, const Stretch& elements);

    // Takes |golden / scale| and the scale of each of some elements.
    void Add(const Stretch& elements, const float* sizes, const float* scales);
    // Judges the blocks that lie wholly within the stretch.
    void Finish();

   private:
    friend class ScaleAudit;

    const ScaleAudit* audit_;
    Stretch elements_;
    Stretch blocks_;
    std::vector<float> peaks_;
    std::vector<float> scales_;
    ScaleStats stats_;
  };

  // `plan` has scale limits, and must outlive the audit.
  explicit ScaleAudit(const ScanPlan& plan);

  // Parts come in order.
  void Merge(const Part& part);
  const ScaleStats& stats() const { return stats_; }

 private:
  void Judge(const Stretch& blocks, const float* peaks, const float* scales,
             ScaleStats& stats) const;
  void Carry(const Part& part, int64_t first_open);

  const ScanPlan& plan_;
  const ScaleLimits limits_;
  const BlockMap map_;
  // Of the blocks that are open.
  std::vector<float> peaks_;
  std::vector<float> scales_;
  ScaleStats stats_;
};

}  // namespace precision
