// What a scan found, for one block or, merged, for a whole tensor.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "server/core/engine/scan_plan.h"

namespace precision {

// Sums are long double, whose range holds the square of any double.
using Wide = long double;
using TileMask = std::array<uint64_t, kernels::kMaskWords>;

// One position, with the bytes that each tensor has there.
struct Element {
  int64_t index = -1;  // Negative for none.
  double error = -1;
  std::array<std::array<uint8_t, 16>, kOperands> bytes = {};
  float scale = 1;  // For ElementRule::kCodes.
  float zero_point = 0;

  bool found() const { return index >= 0; }
  // Becomes `next`, which lies further on, if that is worse.
  void KeepWorse(const Element& next) {
    if (next.found() && next.error > error) *this = next;
  }
};

struct Offenders {
  int64_t count = 0;
  std::vector<Element> first;  // Those with the lowest indices.
};

// The actual or the baseline against the golden.
struct CandidateStats {
  int64_t count = 0;      // Positions that entered the statistics.
  int64_t rel_count = 0;  // Those with a relative error. With SmallValues, the rest are small.
  Wide sum_abs = 0;
  Wide sum_squares = 0;
  Wide sum_rel = 0;
  Wide sum_balance = 0;
  Wide golden_squares = 0;  // Integer tiles that are equal may be left out for the actual.
  Element worst_abs;
  Element worst_rel;
  Element worst_small;
  Offenders small_errors;
  std::array<int64_t, 8> rel_at_least = {};  // Per histogram edge.
};

// An output of zeros against the golden. Once `mismatches` is over the rule's budget the probing
// stops, and the fields say no more than that.
struct ZeroProbe {
  int64_t mismatches = 0;
  double max_abs = 0;
  Wide sum_balance = 0;
};

// The bytes of one tile, kept for the diagnosis.
struct TileSample {
  uint64_t priority = 0;  // A hash of the index; the lowest are kept.
  int64_t first = 0;
  int count = 0;
  std::string actual;
  std::string golden;
  TileMask mismatches = {};
  TileMask hidden = {};  // The bytes are 0 there.
  // For ElementRule::kCodes.
  std::vector<float> scales = {};
  std::vector<float> zero_points = {};
};

inline constexpr size_t kFailingTileSamples = 24;
inline constexpr size_t kCleanTileSamples = 8;
inline constexpr size_t kSmallErrorSamples = 10;
// No smaller magnitude is taken for the value that fills a mask.
inline constexpr double kLeastFill = 1000;

struct Stats {
  std::array<CandidateStats, 2> candidates;
  int64_t hidden_count = 0;

  Offenders mismatches;  // Under the element rule.
  double max_used = 0;   // The largest |d| / allowed, for ElementRule::kBound.
  double needed_atol = 0;
  double needed_rtol = 0;

  int64_t nonfinite_count = 0;
  int64_t golden_nonfinite_count = 0;
  int64_t infinite_against_finite = 0;
  int64_t nan_mismatches = 0;  // Those of nonfinite_mismatches that involve a NaN.
  Offenders nonfinite_mismatches;
  Offenders nonfinite_unjudged;  // For NonfiniteRule::kThreeWay.

  double max_ulp = 0;
  std::array<int64_t, kUlpHistogramEdges.size()> ulp_at_least = {};
  ZeroProbe zeros;

  kernels::OrderFreeSums order_free;  // Over the tiles with mismatches.
  int64_t failing_tile_elements = 0;  // In all the tiles with mismatches, sampled or not.
  std::vector<TileSample> failing_tiles;
  std::vector<TileSample> clean_tiles;

  int64_t visible(const ScanPlan& plan) const { return ElementCount(plan.shape) - hidden_count; }

  // Adds the block that follows.
  void Merge(Stats&& next, size_t max_samples);
};

// What the blocks before have settled. A block uses it only to skip work that could not change
// the merged result, so it does not matter how many of those blocks it reflects.
struct Hints {
  Hints() = default;
  Hints(const Stats& before, const ScanPlan& plan);

  // Per candidate: the worst absolute, relative and small-value errors.
  std::array<std::array<double, 3>, 2> worst = {{{-1, -1, -1}, {-1, -1, -1}}};
  double max_used = 0;
  int64_t zero_mismatches = 0;
  bool enough_mismatches = false;
  bool enough_nonfinite = false;
  bool enough_unjudged = false;
  std::array<bool, 2> enough_small_errors = {};
  uint64_t failing_priority = UINT64_MAX;
  uint64_t clean_priority = UINT64_MAX;
};

}  // namespace precision
