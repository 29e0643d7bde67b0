// Compares two tensors as samples, whatever the order of their elements.
#pragma once

#include <array>

#include "server/engine/scan.h"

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

// Dtypes of up to 16 bits are counted. Wider ones are sorted in runs of `run_size`, which wait in
// the spool at 8 bytes an element if there is more than one.
StatusOr<DistributionStats> CompareDistributions(const std::array<SampleInput, 2>& inputs,
                                                 const Workplace& workplace,
                                                 int64_t run_size = 1 << 20);

}  // namespace precision
