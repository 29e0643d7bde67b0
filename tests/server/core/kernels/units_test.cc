// The kernels for units of rounding, against plain loops and against each other.

#include "server/core/kernels/units.h"

#include <gtest/gtest.h>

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

}  // namespace
}  // namespace precision::test
