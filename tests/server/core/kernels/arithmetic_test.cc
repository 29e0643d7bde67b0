#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <random>
#include <utility>
#include <vector>

#include "tests/server/core/kernels/each_target.h"

namespace precision::test {
namespace {

using kernels::Encoding;
using kernels::Extra;
using kernels::kTileSize;
using Mask = std::array<uint64_t, kernels::kMaskWords>;

class ArithmeticTest : public EachTarget {};
PRECISION_ON_EACH_TARGET(ArithmeticTest);

template <typename T>
const uint8_t* Bytes(const std::vector<T>& values) {
  return reinterpret_cast<const uint8_t*>(values.data());
}

Mask Only(int i) {
  Mask mask = {};
  mask[i / 64] = uint64_t{1} << (i % 64);
  return mask;
}

template <typename T>
struct Pair {
  Pair() {
    std::mt19937_64 random(1);
    std::normal_distribution<T> normal;
    for (int i = 0; i < kTileSize; ++i) {
      g[i] = i % 50 == 7 ? 0 : 2 * normal(random);
      a[i] = g[i] + normal(random) / 1024;
    }
  }

  kernels::Errors<T> Measure(const kernels::Relative<T>& relative, Extra extra = Extra::kWatch) {
    constexpr Encoding kOwn = kernels::kOwnEncoding<T>;
    return kernels::Ops<T>().find_measure(kOwn, kOwn, relative, extra)(
        Bytes(a), Bytes(g), kTileSize, relative, kBound, rel.data());
  }

  static constexpr kernels::Bound<T> kBound = {0.25, 0.125};
  std::vector<T> a = std::vector<T>(kTileSize);
  std::vector<T> g = a;
  std::vector<T> rel = a;
};

template <typename T>
void ExpectSumsOfTheModel(const kernels::Relative<T>& relative) {
  Pair<T> pair;
  const kernels::Errors<T> errors = pair.Measure(relative, Extra::kNone);
  kernels::Errors<double> model;
  for (int i = 0; i < kTileSize; ++i) {
    const T d = pair.a[i] - pair.g[i];
    const T size = std::abs(pair.g[i]);
    const bool small = !relative.shifted && size < relative.min_golden;
    const T rel = small ? 0 : std::abs(d) / (size + relative.epsilon);
    ASSERT_EQ(pair.rel[i], rel);
    model.below_min_golden += small ? 1 : 0;
    model.sum_abs += std::abs(d);
    model.sum_squares += double{d} * d;
    model.sum_rel += rel;
    model.sum_balance += d / std::max<double>(1, size);
    model.golden_squares += double{size} * size;
    model.max_abs = std::max<double>(model.max_abs, std::abs(d));
    model.max_rel = std::max<double>(model.max_rel, rel);
    if (small && relative.small_values) {
      model.max_small = std::max<double>(model.max_small, std::abs(d));
      model.small_errors += std::abs(d) > relative.max_small_error ? 1 : 0;
    }
  }
  const double slack = 64 * std::numeric_limits<T>::epsilon();
  EXPECT_NEAR(errors.sum_abs, model.sum_abs, slack * model.sum_abs);
  EXPECT_NEAR(errors.sum_squares, model.sum_squares, slack * model.sum_squares);
  EXPECT_NEAR(errors.sum_rel, model.sum_rel, slack * model.sum_rel);
  EXPECT_NEAR(errors.sum_balance, model.sum_balance, slack * model.sum_abs);
  EXPECT_NEAR(errors.golden_squares, model.golden_squares, slack * model.golden_squares);
  EXPECT_EQ(errors.max_abs, model.max_abs);
  EXPECT_EQ(errors.max_rel, model.max_rel);
  EXPECT_EQ(errors.max_small, model.max_small);
  EXPECT_EQ(errors.small_errors, model.small_errors);
  EXPECT_EQ(errors.below_min_golden, model.below_min_golden);
}

TEST_P(ArithmeticTest, TheFusedPassFollowsItsDefinition) {
  for (const bool small_values : {false, true}) {
    ExpectSumsOfTheModel<float>(
        {.min_golden = 0.01F, .small_values = small_values, .max_small_error = 1e-3F});
    ExpectSumsOfTheModel<double>(
        {.min_golden = 0.01, .small_values = small_values, .max_small_error = 1e-3});
  }
  for (const float epsilon : {1e-20F, 1e-7F, 0.5F}) {
    ExpectSumsOfTheModel<float>({.shifted = true, .epsilon = epsilon});
    ExpectSumsOfTheModel<double>({.shifted = true, .epsilon = epsilon});
  }
}

TEST_P(ArithmeticTest, TheWatchAddsTheTolerancesOrTakesTheLarger) {
  Pair<float> pair;
  pair.g[9] = 4;
  // The tolerances are 0.25 and 0.5 there.
  for (const float error : {0.5F, 0.5F + 0x1p-20F, 0.75F, 0.75F + 0x1p-20F}) {
    pair.a[9] = 4 - error;
    EXPECT_EQ(pair.Measure({.min_golden = 1}).outside_watch, error > 0.75F);
    EXPECT_EQ(pair.Measure({.min_golden = 1}, Extra::kWatchEither).outside_watch, error > 0.5F);
  }
}

template <typename T>
void ExpectFaultSeenEverywhere() {
  const kernels::TileOps<T>& ops = kernels::Ops<T>();
  const kernels::Relative<T> relative{.min_golden = 0.5};
  Pair<T> pair;
  ASSERT_FALSE(pair.Measure(relative).outside_watch);
  ASSERT_FALSE(pair.Measure(relative, Extra::kWatchEither).outside_watch);
  for (int i = 0; i < kTileSize; ++i) {
    SCOPED_TRACE(i);
    const T before = std::exchange(pair.a[i], 100);
    Mask mask = {};
    ASSERT_TRUE(pair.Measure(relative).outside_watch);
    std::vector<T> d(kTileSize);
    ops.subtract(pair.a.data(), pair.g.data(), kTileSize, d.data());
    ASSERT_GT(ops.mark_outside(d.data(), pair.g.data(), kTileSize, pair.kBound, mask.data()).used,
              1);
    ASSERT_EQ(mask, Only(i));
    ASSERT_TRUE(pair.Measure(relative, Extra::kWatchEither).outside_watch);
    ASSERT_EQ(pair.Measure({.min_golden = 50, .small_values = true}).max_small, 100 - pair.g[i]);
    ops.mark_small_errors(d.data(), pair.g.data(), kTileSize, 50, 1, mask.data());
    ASSERT_EQ(mask, Only(i));
    ops.mark_magnitude_at_least(pair.a.data(), kTileSize, 100, mask.data());
    ASSERT_EQ(mask, Only(i));
    ASSERT_EQ(ops.max_magnitude(pair.a.data(), kTileSize), 100);
    ASSERT_EQ(ops.count_at_least(pair.a.data(), kTileSize, 100), 1);
    for (const T nonfinite : {NAN, INFINITY, -INFINITY}) {
      pair.a[i] = nonfinite;
      ASSERT_FALSE(std::isfinite(pair.Measure(relative).sum_abs));
      ops.mark_nonfinite(pair.a.data(), kTileSize, mask.data());
      ASSERT_EQ(mask, Only(i));
    }
    std::vector<T> blanked(kTileSize);
    ops.blank(pair.a.data(), mask.data(), kTileSize, 0, blanked.data());
    ops.mark_equal(pair.a.data(), blanked.data(), kTileSize, mask.data());
    ASSERT_EQ(blanked[i], 0);
    ASSERT_EQ(ops.count_marked(mask.data()), kTileSize - 1);
    pair.a[i] = before;
  }
}

TEST_P(ArithmeticTest, OneBadElementIsSeenInEveryPosition) {
  ExpectFaultSeenEverywhere<float>();
  ExpectFaultSeenEverywhere<double>();
}

template <typename T>
void ExpectSameAsDecoded(Encoding actual, Encoding golden) {
  const kernels::TileOps<T>& ops = kernels::Ops<T>();
  // Such bytes are moderate finite numbers in every encoding.
  std::mt19937_64 random(2);
  std::vector<uint8_t> bytes(16 * kTileSize);
  for (uint8_t& byte : bytes) byte = 0x3E + random() % 4;
  const uint8_t* const second = &bytes[8 * kTileSize];
  Pair<T> pair;
  ops.decode(actual, nullptr, bytes.data(), kTileSize, pair.a.data());
  ops.decode(golden, nullptr, second, kTileSize, pair.g.data());
  const kernels::Relative<T> relative{.min_golden = 0.25};
  const auto fused = ops.find_measure(actual, golden, relative, Extra::kWatch);
  ASSERT_NE(fused, nullptr);
  const auto fields = [](const kernels::Errors<T>& e) {
    return std::tuple(e.sum_abs, e.sum_squares, e.sum_rel, e.sum_balance, e.max_abs, e.max_rel,
                      e.below_min_golden, e.outside_watch);
  };
  EXPECT_EQ(fields(fused(bytes.data(), second, kTileSize, relative, pair.kBound, pair.rel.data())),
            fields(pair.Measure(relative)));
}

TEST_P(ArithmeticTest, DecodingInThePassChangesNoBit) {
  using enum Encoding;
  for (const Encoding half : {kFloat16, kBfloat16}) {
    ExpectSameAsDecoded<float>(half, half);
    ExpectSameAsDecoded<float>(half, kFloat32);
  }
  ExpectSameAsDecoded<float>(kInt8, kInt8);
  ExpectSameAsDecoded<double>(kFloat32, kFloat64);
  ExpectSameAsDecoded<double>(kInt32, kInt32);
}

TEST_P(ArithmeticTest, EqualTilesHaveTheirZerosCounted) {
  for (const int width : {1, 2, 4, 8}) {
    std::vector<uint8_t> golden(kTileSize * width);
    for (int i = 0; i < 100; ++i) golden[i * width + i % width] = 0x80;
    std::vector<uint8_t> actual = golden;
    EXPECT_EQ(kernels::CountZerosIfEqual(actual.data(), golden.data(), width), kTileSize - 100);
    for (uint8_t& byte : actual) {
      byte ^= 1;
      ASSERT_EQ(kernels::CountZerosIfEqual(actual.data(), golden.data(), width), -1);
      byte ^= 1;
    }
  }
}

TEST_P(ArithmeticTest, StepsAreCountedOnTheGrid) {
  constexpr kernels::FloatGrid kFloat16 = {10, -14, 0x7BFF};
  // Ties, subnormals, both zeros, a sign change, and overflow.
  const std::vector<std::array<float, 3>> cases = {
      {1 + 0x1p-10F, 1, 1}, {1, 1 + 0x1p-11F, 0},      {1, 1 + 0x3p-11F, -2}, {0x3p-24F, 0, 3},
      {-0.0F, 0, 0},        {-0x1p-24F, 0x1p-24F, -2}, {-2, -1, -1024},       {65504, 1e9, -1}};
  std::array<float, 64> a = {};
  std::array<float, 64> g = {};
  std::array<float, 64> steps = {};
  for (size_t i = 0; i < cases.size(); ++i)
    std::tie(a[i], g[i]) = std::pair(cases[i][0], cases[i][1]);
  kernels::Ops<float>().ulp_steps(a.data(), g.data(), 64, kFloat16, steps.data());
  for (size_t i = 0; i < cases.size(); ++i) EXPECT_EQ(steps[i], cases[i][2]) << i;
}

TEST_P(ArithmeticTest, MomentsAndOrderFreeSums) {
  Pair<float> pair;
  double cross = 0;
  for (int i = 0; i < kTileSize; ++i)
    cross += (double{pair.a[i]} - pair.a[0]) * (double{pair.g[i]} - pair.g[0]);
  EXPECT_NEAR(kernels::Ops<float>().shifted_sums(pair.a.data(), pair.g.data(), kTileSize, 1, 1).ag,
              cross, 1e-9);
  std::ranges::reverse_copy(pair.g, pair.a.begin());
  const kernels::OrderFreeSums sums =
      kernels::Ops<float>().order_free_sums(pair.a.data(), pair.g.data(), kTileSize);
  for (int f = 0; f < 3; ++f) EXPECT_LT(std::abs(sums.sum[f]), 1e-4 * std::sqrt(sums.squares[f]));
}

TEST_P(ArithmeticTest, BitsAreAddedFromAnyOffset) {
  std::mt19937_64 random(3);
  for (int round = 0; round < 200; ++round) {
    std::array<uint64_t, 20> mask;
    for (uint64_t& word : mask) word = round % 2 == 0 ? random() : uint64_t{1} << random() % 64;
    const auto first = static_cast<int>(random() % 100);
    const auto width = static_cast<int>(1 + random() % 200);
    std::vector<uint32_t> bits(5 * width, 7);
    std::vector<int64_t> groups(5, 0);
    kernels::AddBits(mask.data(), first, std::ssize(bits), bits.data());
    kernels::AddBitCounts(mask.data(), first, width, 5, groups.data());
    for (int i = 0; i < 5 * width; ++i) {
      const auto bit = static_cast<uint32_t>(mask[(first + i) / 64] >> (first + i) % 64 & 1);
      ASSERT_EQ(bits[i], 7 + bit);
      groups[i / width] -= bit;
    }
    ASSERT_EQ(groups, std::vector<int64_t>(5, 0));
  }
}

TEST_P(ArithmeticTest, TransposesEachWidth) {
  std::mt19937_64 random(4);
  for (const int bytes : {1, 2, 4}) {
    std::vector<uint8_t> in(48 * 37 * bytes);
    std::vector<uint8_t> out(32 * 51 * bytes);
    for (uint8_t& byte : in) byte = static_cast<uint8_t>(random());
    kernels::Transpose({bytes, 32, 48, in.data(), 37, out.data(), 51});
    for (int i = 0; i < std::ssize(out); ++i) {
      const int row = i / bytes / 51;
      const int column = i / bytes % 51;
      ASSERT_EQ(out[i], column < 48 ? in[(column * 37 + row) * bytes + i % bytes] : 0);
    }
  }
}

TEST(TargetsTest, ThisCpuGetsVectors) { EXPECT_GT(kernels::RunnableTargets().size(), 1); }

}  // namespace
}  // namespace precision::test
