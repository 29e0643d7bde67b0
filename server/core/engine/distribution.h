// Compares two tensors as samples, whatever the order of their elements.
#pragma once

#include <array>

#include "server/core/engine/scan.h"

namespace precision {

struct SampleInput {
  TensorReader& reader;
  const Dtype& dtype;  // Not complex.
  int64_t count;
};

struct DistributionStats {
  // The two-sample Kolmogorov-Smirnov statistic, with NaN and infinity taken as 0. It is
  // ks_numerator / (n1 * n2), which keeps it exact.
  __int128 ks_numerator = 0;
  std::array<int64_t, 2> counts = {};
  std::array<int64_t, 2> nonfinite_counts = {};
};

// Counts the values in a million ranges, and looks again only at the ranges in which the statistic
// could be reached. At most `sort_size` values are sorted at a time. What must be read twice and
// is not at rest waits in the spool.
StatusOr<DistributionStats> CompareDistributions(const std::array<SampleInput, 2>& inputs,
                                                 const Resources& resources,
                                                 int64_t sort_size = 1 << 18);

}  // namespace precision
