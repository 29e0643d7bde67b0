// P-values of the two-sided Kolmogorov-Smirnov test.
#pragma once

#include <cstdint>

namespace precision {

// The chance that two samples of these positive sizes from one distribution give a statistic of
// at least numerator / (n1 * n2). As in scipy.stats.ks_2samp, it is exact up to 10,000 elements,
// and beyond that OneSamplePValue at n = round(n1 n2 / (n1 + n2)).
double TwoSamplePValue(__int128 numerator, int64_t n1, int64_t n2);

// The chance that a sample of n gives a statistic of at least d.
double OneSamplePValue(double d, int64_t n);

}  // namespace precision
