// The expected values are those of SciPy 1.18.1: kstwo.sf and ks_2samp.

#include "server/core/standards/kolmogorov.h"

#include <gtest/gtest.h>

#include <vector>

namespace precision {
namespace {

TEST(KolmogorovTest, OneSample) {
  const std::vector<std::tuple<double, int64_t, double>> cases = {
      {0.189737, 10, 0.80076598},
      {0.600833, 10, 0.00055432367},
      {0.09, 100, 0.37063203},
      {0.185934, 140, 0.00010389143},
      {0.0126491, 1000, 0.9966371},
      {0.0411096, 1000, 0.066216644},
      {0.0226252, 5001, 0.011768675},
      {0.0031305, 50000, 0.709995},
      {0.00728958, 50000, 0.0097982704},
      {0.001, 1000000, 0.26982107},
      {0.000515451, 10000000, 0.0098430355},
      {0.000948683, 10000000, 3.0441045e-08}};
  for (const auto& [d, n, p] : cases) EXPECT_NEAR(OneSamplePValue(d, n), p, 1e-5 * p) << n;
}

TEST(KolmogorovTest, TwoSamples) {
  const std::vector<std::tuple<int64_t, int64_t, int64_t, double>> cases = {
      {23, 5, 7, 0.11616162},           {1600, 100, 100, 0.15483867},
      {5197, 1000, 37, 0.4413609},      {1879000, 9000, 10000, 0.031655449},
      {182136, 10001, 300, 0.22454914}, {101100000, 200000, 150000, 0.28397155},
      {97500, 500, 500, 2.6058286e-34}};
  for (const auto& [numerator, n1, n2, p] : cases)
    EXPECT_NEAR(TwoSamplePValue(numerator, n1, n2), p, 1e-5 * p) << n1;
}

}  // namespace
}  // namespace precision
