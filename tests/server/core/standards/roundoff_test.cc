#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <string>
#include <tuple>

#include "server/core/tensor/rounding.h"
#include "tests/server/core/kernels/each_target.h"
#include "tests/support/tensors.h"

namespace precision::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

struct Scores {
  double rms = 0;
  double gain = 0;
  int64_t mismatches = 0;
};

// For rows that are long enough to stand alone, and short enough not to be cut.
Scores Model(const std::string& dtype, const Numbers& a, const Numbers& g, int64_t row,
             double limit) {
  const Dtype& type = DtypeNamed(dtype);
  const long double unit = std::ldexp(1.0L, -type.grid.mantissa_bits - 1);
  const Numbers rounded = Decode(dtype, Encode(dtype, g));
  long double squares = 0;
  long double cross = 0;
  long double weight = 0;
  Scores scores;
  for (int64_t first = 0; first < std::ssize(g); first += row) {
    long double energy = 0;
    for (int64_t i = first; i < first + row; ++i) energy += static_cast<long double>(g[i]) * g[i];
    for (int64_t i = first; i < first + row; ++i) {
      const auto s =
          std::max<long double>({std::abs(g[i]), std::sqrt(energy / row), type.least_normal()});
      const long double z = (a[i] - g[i]) / (unit * s);
      squares += z * z;
      cross += (a[i] - rounded[i]) / s * g[i] / s;
      weight += g[i] / s * g[i] / s;
      scores.mismatches += std::abs(z) > limit ? 1 : 0;
    }
  }
  scores.rms = static_cast<double>(std::sqrt(squares / std::ssize(g)));
  scores.gain = static_cast<double>(std::abs(cross / weight / unit));
  return scores;
}

class RoundoffTest : public EachTarget {};
PRECISION_ON_EACH_TARGET(RoundoffTest);

TEST_P(RoundoffTest, AgreesWithAPlainModelAtEveryScale) {
  Random random(1);
  for (const auto& [dtype, wide, reach] :
       {std::tuple<std::string, std::string, int>("float16", "float32", 6),
        {"bfloat16", "float32", 100},
        {"float32", "float64", 100},
        {"float64", "float64", 900},
        {"float8_e5m2", "float32", 6}}) {
    for (int round = 0; round < 6; ++round) {
      const int64_t row = Between(random, 32, 4096);
      const int64_t rows = Between(random, 33, 50);
      Numbers golden;
      for (int64_t r = 0; r < rows; ++r) {
        for (const double x : Normal(random, row, std::exp2(Between(random, -reach, reach))))
          golden.push_back(x);
      }
      golden = Decode(wide, Encode(wide, golden));
      const double unit = std::exp2(-DtypeNamed(dtype).grid.mantissa_bits - 1);
      Numbers actual = Perturbed(random, golden, 2 * unit);
      for (double& value : actual) value *= 1 + 2 * unit;
      actual = Decode(dtype, Encode(dtype, actual));
      const Scores expected = Model(dtype, actual, golden, row, 4.5);
      const auto result = ResultOf("roundoff max_units=4.5 gain_units=1",
                                   {Inline(dtype, actual, {rows, row}), Inline(wide, golden)});
      SCOPED_TRACE(dtype);
      EXPECT_NEAR(FindingOf(result, "rms_units").observed(), expected.rms, 1e-4 * expected.rms);
      EXPECT_NEAR(FindingOf(result, "gain_units").observed(), expected.gain, 1e-4 * expected.gain);
      EXPECT_NEAR(result.mismatch_count(), expected.mismatches, 1);
    }
  }
}

TEST_P(RoundoffTest, AMasksFillHidesNoError) {
  Random random(2);
  for (const double fill : {-1e9, -3.38e38}) {
    Numbers golden = Normal(random, int64_t{64} * 64);
    for (int i = 0; i < 64 * 64; ++i) golden[i] = i % 64 > i / 128 + 8 ? fill : golden[i];
    Numbers actual = golden;
    const auto judge = [&] {
      return ResultOf("roundoff",
                      {Inline("bfloat16", actual, {64, 64}), Inline("float32", golden)});
    };
    EXPECT_THAT(Broken(judge()), IsEmpty());
    actual[64 * 20 + 3] += 1;
    EXPECT_EQ(judge().mismatch_count(), 1);
  }
}

TEST_P(RoundoffTest, NoiseIsTheLeastUnitOfEachElement) {
  Random random(5);
  for (const auto& [dtype, wide] : {std::pair("bfloat16", "float32"), {"float32", "float64"}}) {
    constexpr int64_t kRows = 37;
    constexpr int64_t kWidth = 211;
    const Numbers golden = Normal(random, kRows * kWidth, 1e-7);
    Numbers noise(kWidth);
    for (int64_t i = 0; i < kWidth; i += 3) noise[i] = 5e-9;
    Numbers actual = golden;
    const auto judge = [&, dtype = dtype, wide = wide] {
      v1::CheckRequest request =
          Request("roundoff", {Inline(dtype, actual, {kRows, kWidth}), Inline(wide, golden)});
      *request.mutable_outputs(0)->mutable_noise() = Inline("float32", noise, {kWidth});
      return Check(request).value().results(0);
    };
    actual[kWidth + 3] += 11 * 5e-9;
    EXPECT_THAT(Broken(judge()), IsEmpty()) << dtype;
    actual[kWidth + 6] += 13 * 5e-9;
    actual[kRows * kWidth - 2] += 11 * 5e-9;
    EXPECT_EQ(judge().mismatch_count(), 2) << dtype;
  }
}

// `count` units of rounding too large or too small, in turn.
Numbers OffBy(Numbers values, double count, double unit) {
  for (size_t i = 0; i < values.size(); ++i) values[i] *= 1 + (i % 2 == 0 ? count : -count) * unit;
  return values;
}

struct Witnessed {
  v1::PrecisionResult Judge(const std::string& criteria = "roundoff", double noise = 0) const {
    v1::CheckRequest request =
        Request(criteria, {Inline("float16", actual, {32, 256}), Inline("float64", golden),
                           Inline("float16", baseline)});
    *request.mutable_outputs(0)->mutable_noise() = Inline("float32", {noise}, {1});
    return Check(request).value().results(0);
  }

  Numbers golden;
  Numbers actual = golden;
  Numbers baseline = golden;
};

TEST_P(RoundoffTest, AWitnessWithNoGoodBitsExcusesNothing) {
  Random random(6);
  Witnessed tensors{Normal(random, int64_t{32} * 256)};
  std::fill_n(tensors.baseline.begin(), 256, 0);
  EXPECT_THAT(Broken(tensors.Judge()), IsEmpty());
  tensors.actual = tensors.baseline;
  EXPECT_THAT(Broken(tensors.Judge()), Contains("mismatches"));
}

TEST_P(RoundoffTest, AWitnessRaisesOnlyTheLimitsThatWereNotStated) {
  Random random(7);
  Witnessed tensors{Normal(random, int64_t{32} * 256)};
  tensors.actual = tensors.baseline = OffBy(tensors.golden, 5, 0x1p-11);
  EXPECT_THAT(Broken(tensors.Judge()), IsEmpty());
  EXPECT_THAT(Broken(tensors.Judge("roundoff rms_units=1.5")), ElementsAre("rms_units"));
  EXPECT_THAT(Broken(tensors.Judge("roundoff rms_units=1.5 unusual=1")), ElementsAre("rms_units"));
  EXPECT_THAT(Broken(tensors.Judge("roundoff max_units=3")), ElementsAre("mismatches"));
}

TEST_P(RoundoffTest, NoiseLeavesTheCountOfGoodBits) {
  Random random(8);
  Witnessed tensors{Normal(random, int64_t{32} * 256)};
  tensors.actual = Decode("bfloat16", Encode("bfloat16", tensors.golden));
  for (const double noise : {0.0, 6e-4}) {
    EXPECT_THAT(FindingOf(tensors.Judge("roundoff rms_units=1", noise), "rms_units").note(),
                HasSubstr("8 good bits"));
  }
}

TEST_P(RoundoffTest, UnusualValuesGetAStatedRoom) {
  Random random(9);
  const Numbers golden = Normal(random, 8192);
  for (const auto& [dtype, unit, room] :
       {std::tuple("float16", 0x1p-11, 2.0), {"float32", 42 * 0x1p-24, 4.0}}) {
    const auto broken = [&, dtype = dtype, unit = unit](double units, const std::string& given) {
      return Broken(
          ResultOf(given, {Inline(dtype, OffBy(golden, units, unit)), Inline("float64", golden)}));
    };
    EXPECT_THAT(broken(1.5 * room, "roundoff"), Contains("rms_units")) << dtype;
    EXPECT_THAT(broken(1.5 * room, "roundoff unusual=1"), IsEmpty()) << dtype;
    EXPECT_THAT(broken(3 * room, "roundoff unusual=1"), Contains("rms_units")) << dtype;
    EXPECT_THAT(broken(1.5 * room, "roundoff unusual=1 unusual_room=1"), Contains("rms_units"))
        << dtype;
  }
  EXPECT_THAT(Advised(ResultOf("roundoff unusual=1", {Inline("int8", {1}), Inline("int8", {1})})),
              IsEmpty());
}

TEST_P(RoundoffTest, JudgesComplexNumbersByTheirModulus) {
  Random random(3);
  const Numbers golden = Normal(random, 8192, 1e-12);
  Numbers actual = golden;
  const auto judge = [&] {
    return ResultOf("roundoff", {Raw("complex64", Encode("float32", actual)),
                                 Raw("complex128", Encode("float64", golden))});
  };
  EXPECT_THAT(Broken(judge()), IsEmpty());
  actual[4001] += 1e-15;
  EXPECT_EQ(judge().mismatch_count(), 1);
}

TEST(RoundoffReportTest, NamesANarrowerStepAndAcceptsItOnceStated) {
  Random random(4);
  const Numbers golden = Normal(random, 1 << 14);
  const std::vector tensors = {Inline("float32", Decode("float16", Encode("float16", golden))),
                               Inline("float64", golden)};
  EXPECT_THAT(FindingOf(ResultOf("roundoff", tensors), "rms_units").note(),
              testing::AllOf(HasSubstr("about 11 good bits, where float32 holds 24"),
                             HasSubstr("compute_bits=11")));
  EXPECT_THAT(Broken(ResultOf("roundoff compute_bits=11", tensors)), IsEmpty());
}

TEST(RoundoffReportTest, ABaselineRaisesTheLimitsUnlessItIsAGuess) {
  Random random(5);
  const Numbers golden = Normal(random, 1 << 14, 1e-9);
  const auto judge = [&](double actual, double baseline) {
    return Broken(ResultOf("roundoff", {Inline("bfloat16", Perturbed(random, golden, actual)),
                                        Inline("float32", golden),
                                        Inline("bfloat16", Perturbed(random, golden, baseline))}));
  };
  EXPECT_THAT(judge(0.03, 0.03), IsEmpty());
  EXPECT_THAT(judge(0.09, 0.03), Contains("rms_units"));
  EXPECT_THAT(judge(1, 2), Contains("rms_units"));
}

TEST(RoundoffReportTest, TruncationShowsAsAGain) {
  Random random(6);
  const Numbers golden = Normal(random, 1 << 14);
  const Rounding rounding(DtypeNamed("bfloat16"));
  Numbers actual = golden;
  for (double& x : actual) x -= std::fmod(x, rounding.Spacing(x));
  EXPECT_THAT(Broken(ResultOf("roundoff", {Inline("bfloat16", actual), Inline("float32", golden)})),
              ElementsAre("gain_units"));
}

class NarrowTest : public EachTarget {};
PRECISION_ON_EACH_TARGET(NarrowTest);

TEST_P(NarrowTest, EveryCodeDecodesToItsValue) {
  for (const Dtype& dtype : AllDtypes()) {
    if (dtype.table.empty()) continue;
    std::array<uint8_t, 256> codes;
    std::iota(codes.begin(), codes.end(), 0);
    std::array<float, 256> values;
    kernels::Ops<float>().decode(dtype.encoding, dtype.table.data(), codes.data(), 256,
                                 values.data());
    EXPECT_THAT(values, testing::Pointwise(testing::NanSensitiveFloatEq(), dtype.table))
        << dtype.name;
  }
}

TEST_P(NarrowTest, UlpCountsTheStepsThatRoundingDoes) {
  Random random(7);
  for (const std::string dtype : {"hifloat8", "float8_e8m0fnu", "int16"}) {
    const Rounding rounding(DtypeNamed(dtype));
    for (int round = 0; round < 300; ++round) {
      // Multiples of 1/32 include the ties.
      const double golden =
          std::ldexp(static_cast<double>(Between(random, 32, 63)) / 32 + round % 2 * 1e-6,
                     static_cast<int>(Between(random, -24, 13)));
      const auto result = ResultOf("ulp", {Inline(dtype, {1}), Inline("float32", {golden})});
      EXPECT_EQ(result.actual().max_ulp_error(),
                std::abs(rounding.Step(1) - rounding.Step(static_cast<float>(golden))))
          << dtype << " " << golden;
    }
  }
}

}  // namespace
}  // namespace precision::test
