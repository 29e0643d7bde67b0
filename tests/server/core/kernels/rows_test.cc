// The kernels for rows and for quantised elements, against plain loops.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "server/core/kernels/kernels.h"
#include "tests/server/core/kernels/each_target.h"

namespace precision::test {
namespace {

class RowsTest : public EachTarget {};
PRECISION_ON_EACH_TARGET(RowsTest);

// Whatever lies past `count` must not matter.
template <typename T>
std::vector<T> Row(std::mt19937_64& random, int count) {
  std::vector<T> row(count + 16, 1e30F);
  for (int i = 0; i < count; ++i)
    row[i] = i % 11 == 5 ? -INFINITY : std::normal_distribution<T>(500, 6)(random);
  return row;
}

template <typename T>
void ExpectRowSums() {
  const kernels::TileOps<T>& ops = kernels::Ops<T>();
  std::mt19937_64 random(1);
  for (const int count : {1, 3, 16, 17, 100, 2500}) {
    const std::vector<T> a = Row<T>(random, count);
    const std::vector<T> g = Row<T>(random, count);
    const auto top = std::max_element(a.begin(), a.begin() + count);
    const kernels::RowTops<T> tops = ops.row_tops(a.data(), g.data(), count, false);
    ASSERT_EQ(tops.a, *top);
    ASSERT_EQ(tops.g, ops.greatest(g.data(), count));
    kernels::SoftmaxSums model;
    double ag = 0;
    for (int i = 0; i < count; ++i) {
      if (std::isinf(a[i])) continue;
      const double x = a[i] - tops.a;
      const double y = g[i] - tops.g;
      model.a += std::exp(x);
      model.gap += std::exp(y) * (y - x);
      ag += double{a[i]} * g[i];
    }
    const kernels::SoftmaxSums sums = ops.softmax_sums(a.data(), g.data(), count, tops);
    EXPECT_EQ(sums.top, top - a.begin());
    EXPECT_NEAR(sums.a, model.a, 1e-5 * model.a);
    EXPECT_NEAR(sums.gap, model.gap, 1e-5 * (1 + std::abs(model.gap)));
    EXPECT_NEAR(ops.row_products(a.data(), g.data(), count, 1, 0.5).ag, ag / 2, 1e-5 * ag);
  }
}

TEST_P(RowsTest, SumsLeaveOutWhatIsNotFinite) {
  ExpectRowSums<float>();
  ExpectRowSums<double>();
}

template <typename T>
void ExpectRatioSums(double spread) {
  std::mt19937_64 random(2);
  for (const int count : {1, 7, 16, 33, 1000}) {
    std::vector<T> logs(count + 16, 1e30F);
    std::vector<T> columns(count + 16, 2);
    kernels::RatioSums model;
    for (int i = 0; i < count; ++i) {
      const long double d = logs[i] = static_cast<T>(std::normal_distribution(0.0, spread)(random));
      model.excess += static_cast<double>(std::expm1(std::abs(d)));
      model.k3 += static_cast<double>(std::expm1(d) - d);
      model.largest = std::max<double>(model.largest, std::abs(logs[i]));
    }
    const auto sums = kernels::Ops<T>().ratio_sums(logs.data(), count, columns.data());
    EXPECT_NEAR(sums.excess, model.excess, 1e-5 * model.excess);
    EXPECT_NEAR(sums.k3, model.k3, 1e-4 * model.k3);
    EXPECT_EQ(sums.largest, model.largest);
    EXPECT_EQ(columns[count - 1], 2 + std::min<T>(std::abs(logs[count - 1]), 1));
    EXPECT_EQ(columns[count], 2);
  }
}

TEST_P(RowsTest, RatiosKeepTheirDigitsNearOneAndFarFromIt) {
  for (const double spread : {1e-6, 0.003, 0.1, 8.0}) {
    ExpectRatioSums<float>(spread);
    ExpectRatioSums<double>(spread);
  }
}

TEST_P(RowsTest, RunsOfAnyWidthAreRepeatedAndReduced) {
  const kernels::TileOps<float>& ops = kernels::Ops<float>();
  std::vector<float> values(37);
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i * 7 % 10);
  for (const int width : {1, 3, 16, 20, 32}) {
    std::vector<float> spread(values.size() * width + 16, 99);
    ops.repeat(values.data(), width, 37, spread.data());
    EXPECT_EQ(spread[values.size() * width], 99);
    std::vector<float> peaks(values.size());
    ops.raise_peaks(spread.data(), width, 37, peaks.data());
    EXPECT_EQ(peaks, values) << width;
  }
}

template <typename T>
void ExpectCodes(const kernels::Codes& codes, const std::vector<double>& values) {
  constexpr int kCount = 64;
  const std::vector<float> scales(kCount, 0.25F);
  for (const double code : values) {
    const std::vector<T> a(kCount, static_cast<T>(code / 4));
    std::vector<T> g(kCount);
    for (int i = 0; i < kCount; ++i) g[i] = static_cast<T>(i - 32) / 16;
    uint64_t mask = 0;
    std::vector<float> sizes(kCount);
    kernels::Ops<T>().mark_wrong_codes({a.data(), g.data(), scales.data(), nullptr}, codes, kCount,
                                       &mask, sizes.data());
    for (int i = 0; i < kCount; ++i) {
      const double aim = 4.0 * g[i];
      const bool beaten = std::ranges::any_of(
          values, [&](double other) { return std::abs(other - aim) < std::abs(code - aim); });
      EXPECT_EQ((mask >> i) & 1, beaten ? 1 : 0) << code << " for " << aim;
      EXPECT_EQ(sizes[i], std::abs(aim));
    }
  }
}

TEST_P(RowsTest, ACodeIsRightIfNoneIsNearer) {
  const kernels::Codes e2m1{.grid = {1, 0, 7}, .least = -6, .greatest = 6, .saturated = -6};
  const std::vector<double> values = {-6, -4, -3, -2, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, 2, 3, 4, 6};
  ExpectCodes<float>(e2m1, values);
  ExpectCodes<double>(e2m1, values);
  ExpectCodes<float>({.grid = {}, .whole = true, .least = -2, .greatest = 1, .saturated = -2},
                     {-2, -1, 0, 1});
}

}  // namespace
}  // namespace precision::test
