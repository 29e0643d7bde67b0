// The kernels for units of rounding, against plain loops and against each other.

#include "server/core/kernels/units.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>
#include <vector>

#include "tests/server/core/kernels/each_target.h"

namespace precision::test {
namespace {

using kernels::Encoding;

class UnitsTest : public EachTarget {};
PRECISION_ON_EACH_TARGET(UnitsTest);

template <typename T>
const uint8_t* BytesOf(const std::vector<T>& values) {
  return reinterpret_cast<const uint8_t*>(values.data());
}

template <typename T>
void ExpectScales(int length, int count) {
  std::mt19937_64 random(length);
  // Whatever lies past the last row must not matter.
  std::vector<T> values(length * count + 16, 1e30F);
  for (int i = 0; i < length * count; ++i) {
    values[i] = i % 7 == 3
                    ? 0
                    : std::ldexp(std::uniform_real_distribution<T>(-1, 1)(random), i / length - 16);
  }
  const int filled = count / 2;
  values[filled * length + length - 1] = -1e9;
  if (filled > 0) values[1] = NAN;
  std::vector<kernels::RowScale<T>> scales(count);
  EXPECT_EQ(
      kernels::OpsForUnits<T>().scale_rows({BytesOf(values), length, count, 1e-30F}, scales.data()),
      uint32_t{1} << filled);
  for (int row = 0; row < count; ++row) {
    if (row == filled) continue;
    double squares = 0;
    int finite = 0;
    for (int i = row * length; i < (row + 1) * length; ++i) {
      squares += std::isfinite(values[i]) ? double{values[i]} * values[i] : 0;
      finite += std::isfinite(values[i]) ? 1 : 0;
    }
    EXPECT_NEAR(scales[row].plain / std::sqrt(squares / finite), 1, 1e-5) << length << " " << row;
    EXPECT_EQ(scales[row].typical, scales[row].plain);
  }
}

TEST_P(UnitsTest, EachRowHasItsOwnScaleAndAFillIsLeftToTheCaller) {
  for (const int length : {32, 33, 47, 256, 4095}) {
    for (const int count : {1, 2, 7, 31, kernels::kRowsAtOnce}) {
      ExpectScales<float>(length, count);
      ExpectScales<double>(length, count);
    }
  }
}

TEST_P(UnitsTest, NarrowBytesGiveTheBitsThatTheirValuesDo) {
  constexpr int kCount = kernels::kTileSize;
  const kernels::UnitOps<float>& ops = kernels::OpsForUnits<float>();
  std::mt19937_64 random(1);
  std::vector<float> golden(kCount);
  std::vector<float> actual(kCount + 16);
  std::vector<uint16_t> narrow(kCount + 16);
  for (int i = 0; i < kCount; ++i) {
    golden[i] = std::normal_distribution<float>(0, 300)(random);
    narrow[i] = std::bit_cast<uint32_t>(golden[i]) >> 16;
    actual[i] = std::bit_cast<float>(uint32_t{narrow[i]} << 16);
  }
  const std::vector<float> floors(kCount, 100);
  const kernels::FloatGrid grid{.mantissa_bits = 7, .min_exponent = -126};
  std::vector<float> errors(kCount);
  std::vector<float> narrow_errors(kCount);
  const auto wide = ops.count_units({BytesOf(actual), BytesOf(golden), floors.data(), grid}, kCount,
                                    errors.data());
  const auto direct = ops.find_count_units(Encoding::kBfloat16, Encoding::kFloat32, false)(
      {BytesOf(narrow), BytesOf(golden), floors.data(), grid}, kCount, narrow_errors.data());
  EXPECT_EQ(errors, narrow_errors);
  EXPECT_EQ(wide.squares, direct.squares);
  EXPECT_EQ(wide.cross, direct.cross);
  EXPECT_LT(wide.cross, 0);

  std::vector<kernels::RowScale<float>> scales(8);
  std::vector<kernels::RowScale<float>> narrow_scales(8);
  EXPECT_EQ(ops.scale_rows({BytesOf(actual), 128, 8, 0}, scales.data()), 0);
  EXPECT_EQ(
      ops.find_scale_rows(Encoding::kBfloat16)({BytesOf(narrow), 128, 8, 0}, narrow_scales.data()),
      0);
  for (size_t row = 0; row < scales.size(); ++row)
    EXPECT_EQ(scales[row].plain, narrow_scales[row].plain);
}

template <typename T>
void ExpectOneLoopLikeTwo(bool lean) {
  constexpr int kCount = kernels::kTileSize;
  constexpr Encoding kOwn = kernels::kOwnEncoding<T>;
  const kernels::UnitOps<T>& ops = kernels::OpsForUnits<T>();
  std::mt19937_64 random(2);
  std::vector<T> golden(kCount);
  std::vector<T> actual(kCount);
  for (int i = 0; i < kCount; ++i) {
    golden[i] = i % 9 == 0 ? 0 : std::normal_distribution<T>(0, 300)(random);
    actual[i] = golden[i] + std::normal_distribution<T>(0, 1)(random);
  }
  const std::vector<T> floors(kCount, 100);
  const kernels::UnitsInput<T> input{
      BytesOf(actual), BytesOf(golden), floors.data(), {.mantissa_bits = 7, .min_exponent = -126}};
  const kernels::Relative<T> relative{.min_golden = 1e-30F, .lean = lean};
  // Relative errors and units, apart and then together.
  std::vector<std::vector<T>> written(4, std::vector<T>(kCount));
  const auto errors = kernels::Ops<T>().find_measure(kOwn, kOwn, relative, kernels::Extra::kNone)(
      input.a, input.g, kCount, relative, {}, written[0].data());
  const kernels::Units<T> units = ops.count_units(input, kCount, written[1].data());
  kernels::Units<T> fused_units;
  const auto fused = ops.find_measure_with_units(kOwn, kOwn, false, relative)(
      input, kCount, relative, written[2].data(), fused_units, written[3].data());
  const auto figures = [](const kernels::Errors<T>& e, const kernels::Units<T>& u) {
    return std::vector<T>{e.sum_abs,         e.sum_squares, e.sum_rel,        e.sum_balance,
                          e.max_abs,         e.max_rel,     e.golden_squares, u.largest,
                          u.squares,         u.cross,       u.cross_squares,  u.weight,
                          u.largest_of_zeros};
  };
  EXPECT_EQ(figures(fused, fused_units), figures(errors, units));
  EXPECT_GT(fused.sum_squares * fused_units.squares, 0);
  EXPECT_EQ(fused.below_min_golden, errors.below_min_golden);
  EXPECT_EQ(written[2], written[0]);
  EXPECT_EQ(written[3], written[1]);
}

TEST_P(UnitsTest, OneLoopGivesTheBitsOfTwo) {
  for (const bool lean : {false, true}) {
    ExpectOneLoopLikeTwo<float>(lean);
    ExpectOneLoopLikeTwo<double>(lean);
  }
}

TEST_P(UnitsTest, ALeanPassSeesAnyElementThatIsNotFiniteOrIsFarOff) {
  constexpr int kCount = 128;
  constexpr Encoding kOwn = Encoding::kFloat32;
  const kernels::Relative<float> lean{.lean = true};
  const auto measure = kernels::Ops<float>().find_measure(kOwn, kOwn, lean, kernels::Extra::kWatch);
  const auto with = [&](int place, float a, float g) {
    // Their squares overflow.
    std::vector<float> actual(kCount, 1e30F);
    std::vector<float> golden = actual;
    actual[place] = a;
    golden[place] = g;
    std::vector<float> rel(kCount);
    return measure(BytesOf(actual), BytesOf(golden), kCount, lean, {1, 1}, rel.data());
  };
  for (int place = 0; place < kCount; ++place) {
    for (const float odd : {NAN, INFINITY, -INFINITY}) {
      EXPECT_TRUE(std::isnan(with(place, odd, 1).sum_balance));
      EXPECT_TRUE(std::isnan(with(place, 1, odd).sum_balance));
      EXPECT_TRUE(std::isnan(with(place, odd, odd).sum_balance));
    }
    EXPECT_EQ(with(place, 0, 1e30F).sum_balance, 0);
    EXPECT_EQ(with(place, 1e-44F, 2e-44F).far_off, 1);
    EXPECT_EQ(with(place, 0.8F, 1).far_off + with(place, 0, 0).far_off, 0);
  }
}

TEST_P(UnitsTest, AFewLargeValuesLowerOnlyTheTypicalScale) {
  std::vector<float> values(3 * 64 + 16, 0.25F);
  values[64] = 1024;
  values[65] = 128;
  std::fill_n(&values[66], 30, 0);
  std::vector<kernels::RowScale<float>> scales(3);
  const auto scale_rows = kernels::OpsForUnits<float>().find_scale_rows(Encoding::kFloat32);
  ASSERT_EQ(scale_rows({BytesOf(values), 64, 3, 0}, scales.data()), 0);
  EXPECT_EQ(scales[2].typical, 0.25F);
  EXPECT_NEAR(scales[1].plain, 129, 0.01);
  EXPECT_NEAR(scales[1].typical / (8 * std::exp2((10 + 7 - 2 * 32) / 34.0)), 1, 0.07);
}

}  // namespace
}  // namespace precision::test
