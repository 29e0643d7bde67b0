// The element rule of errors in units of rounding at the local scale, and their sums.
#pragma once

#include <array>
#include <bit>
#include <map>
#include <memory>

#include "server/core/engine/marked_span.h"
#include "server/core/engine/stats.h"

namespace precision {

struct UnitOptions {
  enum class Scale {
    kPlain,  // See RowScales.
    kTypical,
    kBoth,  // The plain one decides, and the typical one gives a second opinion.
  };

  double unit = 0;   // As a share of the scale.
  double limit = 0;  // An element that is off by more units is a mismatch.
  double atol = 0;   // Taken off each error first.
  Scale scale = Scale::kPlain;
  // What a baseline says where it has no good bits.
  enum class Baseline {
    kNone,
    kExcuses,    // The actual is not judged there.
    kWitnesses,  // Nothing: it raises no limit, and the actual is judged.
  } baseline = Baseline::kNone;
  // If it is not 0, no scale is less than the input `noise` times this.
  double per_noise = 0;
  double least_scale = 0;  // With noise, no scale is less than this either.
};

// Errors over the local scale: see kernels::Units.
struct UnitSums {
  int64_t count = 0;
  Element worst;  // Its error is in units.
  double squares = 0;
  double cross = 0;
  double cross_squares = 0;
  double weight = 0;
  double largest_of_zeros = 0;
  // For how much the gain varies from tile to tile: the sum of their cross^2 / weight.
  int64_t tiles = 0;
  double tile_gains = 0;

  void Merge(const UnitSums& next);
};

// Positive numbers in levels about 2% apart. A level holds its top, and not its bottom.
inline int LevelOf(double x) { return static_cast<int>((std::bit_cast<uint64_t>(x) - 1) >> 47); }
inline double TopOfLevel(int level) {
  return std::bit_cast<double>((static_cast<uint64_t>(level) + 1) << 47);
}

struct UnitStats {
  UnitOptions options;
  // Without the positions that are excused.
  std::array<UnitSums, 2> candidates = {};
  UnitSums everywhere = {};  // The actual's with them.
  // The scan's mismatches include excused ones, of which these are the count and the most units.
  int64_t excused_mismatches = 0;
  double worst_excused = 0;
  // With a baseline, which may raise the limit: the other mismatches by LevelOf their units. Those
  // that are no worse than an error of the baseline may be left out.
  std::map<int, int64_t> levels = {};
  // With noise: the actual's squares as they would be without it, which tell its good bits.
  double bare_squares = 0;
  // The second opinion.
  double typical_squares = 0;
  int64_t typical_mismatches = 0;
  // Those of them that are off by half their own value, and the most of those in any one tile.
  MarkedSpan lost = {};
  int64_t most_lost_together = 0;

  void Merge(const UnitStats& next);
};

// Makes this the plan's element rule.
std::shared_ptr<const UnitStats> MeasureUnits(ScanPlan& plan, const Dims& shape,
                                              const UnitOptions& options);

}  // namespace precision
