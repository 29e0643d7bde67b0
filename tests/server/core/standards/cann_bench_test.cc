// Each rule of cann_bench from both sides, and its counts against a plain model.

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "tests/support/matchers.h"
#include "tests/support/tensors.h"

namespace precision::test {
namespace {

using testing::Not;

struct Row {
  const char* dtype;
  double threshold;
  double small;
  double small_error;
  double cancelled;
};
constexpr std::array<Row, 6> kRows = {{{"float16", 0x1p-10, 0x1p-11, 0x1p-16, 0x1p-5},
                                       {"bfloat16", 0x1p-7, 0x1p-8, 0x1p-16, 0x1p-3},
                                       {"float32", 0x1p-13, 0x1p-14, 0x1p-30, 0x1p-8},
                                       {"float64", 0x1p-13, 0x1p-14, 0x1p-30, 0x1p-8},
                                       {"float8_e4m3fn", 0x1p-3, 0x1p-4, 0x1p-6, 0x1p-1},
                                       {"float8_e5m2", 0x1p-2, 0x1p-3, 0x1p-5, 1}}};
constexpr std::array<const char*, 3> kBands = {"small_value_errors", "cancellation_errors",
                                               "normal_errors"};

Numbers Rounded(std::string_view dtype, const Numbers& values) {
  return Decode(dtype, Encode(dtype, values));
}

class CannBenchModelTest : public testing::TestWithParam<Row> {};
INSTANTIATE_TEST_SUITE_P(In, CannBenchModelTest, testing::ValuesIn(kRows),
                         [](const auto& info) { return info.param.dtype; });

TEST_P(CannBenchModelTest, TheFiguresAreThoseOfALoopOverTheElements) {
  const Row& row = GetParam();
  Random random(1);
  Numbers golden = Normal(random, 70'001);
  for (double& x : golden) x = std::ldexp(x, static_cast<int>(Between(random, -18, 2)));
  const auto noisy = [&](double size) {
    Numbers values = Perturbed(random, golden, size * row.threshold);
    const Numbers noise = Normal(random, std::ssize(values), size * row.small_error / 4);
    for (size_t i = 0; i < values.size(); ++i) values[i] += noise[i];
    return Rounded(row.dtype, values);
  };
  const Numbers actual = noisy(8);
  const Numbers baseline = noisy(7);
  const Numbers rounded =
      Rounded(row.dtype, row.dtype == std::string("float64") ? golden : Rounded("float32", golden));

  std::array<std::array<int, 2>, 3> errors = {};
  long double sum = 0;
  double largest = 0;
  int mismatches = 0;
  for (size_t i = 0; i < golden.size(); ++i) {
    const double size = std::abs(rounded[i]);
    const bool cancelled = size < row.cancelled && std::abs(actual[i]) < row.cancelled;
    const int band = size < row.small ? 0 : cancelled ? 1 : 2;
    for (const int side : {0, 1}) {
      const double error = std::abs((side == 0 ? actual : baseline)[i] - rounded[i]);
      const double relative = error / (size + 1e-7);
      errors[band][side] += band == 0 ? error > row.small_error : relative > 10 * row.threshold;
      if (side == 1) continue;
      sum += relative;
      largest = std::max(largest, relative);
      mismatches += relative > 10 * row.threshold;
    }
  }

  const auto result = ResultOf("cann_bench", {Inline(row.dtype, actual), Inline("float64", golden),
                                              Inline(row.dtype, baseline)});
  const auto mean = static_cast<double>(sum / golden.size());
  EXPECT_NEAR(FindingOf(result, "mean_rel_error").observed(), mean, 1e-12 * mean);
  EXPECT_EQ(FindingOf(result, "max_rel_error").observed(), largest);
  EXPECT_EQ(result.mismatch_count(), mismatches);
  for (int band = 0; band < 3; ++band) {
    ASSERT_GT(errors[band][1], 1) << kBands[band];
    EXPECT_EQ(FindingOf(result, kBands[band]).observed(), errors[band][0]) << kBands[band];
    EXPECT_EQ(FindingOf(result, kBands[band]).limit(), 2 * errors[band][1]) << kBands[band];
  }
}

TEST_P(CannBenchModelTest, ACastOfTheGoldenHasNoError) {
  Random random(2);
  Numbers golden = Normal(random, 3000);
  for (double& x : golden) x = std::ldexp(x, static_cast<int>(Between(random, -30, 4)));
  golden = Rounded("float32", golden);
  const auto result =
      ResultOf("cann_bench", {Inline(GetParam().dtype, golden), Inline("float32", golden)});
  EXPECT_THAT(Broken(result), IsEmpty());
  EXPECT_THAT(Advised(result), IsEmpty());
  EXPECT_EQ(FindingOf(result, "max_rel_error").observed(), 0);
}

// A float16 output that is right, until a test sets some of its elements.
class CannBenchTest : public testing::Test {
 protected:
  CannBenchTest() {
    for (int i = 0; i < 2000; ++i) golden_.push_back(i % 2 == 0 ? 1 : -2);
    actual_ = golden_;
  }

  // Each call takes `count` further positions, which lie apart.
  void Set(int count, double actual, double golden, std::optional<double> baseline = {}) {
    if (baseline && baseline_.empty()) baseline_ = golden_;
    for (; count > 0; --count, next_ += 37) {
      actual_[next_] = actual;
      golden_[next_] = golden;
      if (!baseline_.empty()) baseline_[next_] = baseline.value_or(golden);
    }
  }

  v1::PrecisionResult Judge(const std::string& parameters = "") const {
    std::vector tensors = {Inline(dtype_, actual_), Inline("float64", golden_)};
    if (!baseline_.empty()) tensors.push_back(Inline(dtype_, baseline_));
    return ResultOf(parameters.empty() ? "cann_bench" : "cann_bench " + parameters, tensors);
  }

  void ExpectOnlyTheGuard(const char* rule) const {
    EXPECT_THAT(Broken(Judge()), ElementsAre(rule));
    EXPECT_TRUE(FindingOf(Judge(), rule).guard());
    EXPECT_THAT(Broken(Judge("legacy=1")), IsEmpty());
  }

  std::string dtype_ = "float16";
  Numbers actual_;
  Numbers golden_;
  Numbers baseline_;
  int next_ = 900;
};

TEST_F(CannBenchTest, OneNormalValueOverTenTimesTheThresholdFails) {
  Set(1, 1 + 10 * 0x1p-10, 1);
  EXPECT_THAT(Advised(Judge()), IsEmpty());
  EXPECT_NEAR(Judge().tolerance_used(), 1, 1e-6);
  Set(1, 1 + 11 * 0x1p-10, 1);
  EXPECT_THAT(Broken(Judge()), ElementsAre("max_rel_error", "normal_errors"));
  EXPECT_NEAR(Judge().tolerance_used(), 1.1, 1e-6);
  EXPECT_EQ(FindingOf(Judge(), "normal_errors").samples(0).index(), 937);
  EXPECT_THAT(Broken(Judge("threshold=0.002")), IsEmpty());
}

TEST_F(CannBenchTest, TheMeanDecidesOnlyIfACountIsOverItsLimit) {
  Set(3, 0x1p-12 + 0x1p-19, 0x1p-12);
  const std::string strict = "small_value_error=1e-6";
  EXPECT_THAT(Broken(Judge(strict)), IsEmpty());
  EXPECT_THAT(Advised(Judge(strict)), ElementsAre("small_value_errors"));
  for (double& x : actual_) x *= std::abs(x) >= 1 ? 1 + 0x1p-9 : 1;
  EXPECT_THAT(Broken(Judge(strict)), ElementsAre("mean_rel_error", "small_value_errors"));
  EXPECT_THAT(Broken(Judge()), IsEmpty());
  EXPECT_THAT(Advised(Judge()), ElementsAre("mean_rel_error"));
}

TEST_F(CannBenchTest, TwoSmallValuesMayBeInError) {
  Set(10, 0x1p-16, 0);
  Set(2, 0x1p-16 + 0x1p-24, 0);
  EXPECT_THAT(Broken(Judge()), IsEmpty());
  EXPECT_EQ(Judge().tolerance_used(), 1);
  Set(1, 0, 0x1p-11 - 0x1p-22);
  EXPECT_THAT(Broken(Judge()), Contains("small_value_errors"));
  EXPECT_THAT(Broken(Judge("error_ratio=3")), IsEmpty());
}

TEST_F(CannBenchTest, TwoCancelledValuesMayBeInError) {
  // The first is small only before it is rounded.
  Set(1, 0, 0x1p-11 - 0x1p-30);
  Set(1, 0, 0x1p-5 - 0x1p-16);
  EXPECT_EQ(FindingOf(Judge(), "cancellation_errors").observed(), 2);
  EXPECT_THAT(Broken(Judge()), IsEmpty());
  Set(1, 0x1p-5 - 0x1p-16, 0x1p-6);
  EXPECT_THAT(Broken(Judge()), Contains("cancellation_errors"));
}

TEST_F(CannBenchTest, AValueIsNormalOnceEitherSideReachesTheBoundary) {
  Set(1, 0, 0x1p-5);
  Set(1, 0x1p-5, 0x1p-6);
  EXPECT_EQ(FindingOf(Judge(), "normal_errors").observed(), 2);
  EXPECT_THAT(Broken(Judge("cancellation=0.04")), IsEmpty());
}

TEST_F(CannBenchTest, EachBandMayHaveTwiceTheErrorsOfTheBaseline) {
  for (const auto& [rule, wrong, right] :
       {std::tuple(kBands[0], 1e-4, 0.0), {kBands[1], 0.02, 0.01}, {kBands[2], 1.1, 1.0}}) {
    Set(2, right, right, wrong);
    Set(4, wrong, right);
    EXPECT_THAT(Broken(Judge()), Not(Contains(rule)));
    EXPECT_EQ(Judge().verdict() == v1::VERDICT_PASS, rule == kBands[0]);
    Set(1, wrong, right);
    EXPECT_THAT(Broken(Judge()), Contains(rule));
  }
}

TEST_F(CannBenchTest, AnInfiniteBaselineIsInErrorAndANanIsNot) {
  Set(1, 1.1, 1, NAN);
  EXPECT_THAT(Broken(Judge()), Contains("normal_errors"));
  Set(1, 1, 1, INFINITY);
  EXPECT_THAT(Broken(Judge()), IsEmpty());
}

TEST_F(CannBenchTest, AFloat64IsRoundedByWayOfFloat32) {
  Set(1, 1, 1 + 0x1p-11 + 0x1p-40);
  EXPECT_EQ(FindingOf(Judge(), "max_rel_error").observed(), 0);
  Set(1, 1, 1 + 0x1p-11 + 0x1p-23);
  EXPECT_GT(FindingOf(Judge(), "max_rel_error").observed(), 0);
}

TEST_F(CannBenchTest, NansAndInfinitiesMatchTheRoundedGolden) {
  Set(1, NAN, NAN);
  Set(1, -INFINITY, -INFINITY);
  Set(1, INFINITY, 65520);
  EXPECT_THAT(Broken(Judge()), IsEmpty());
  EXPECT_THAT(Broken(Judge("equal_nan=0 legacy=1")), ElementsAre("nonfinite"));
  Set(1, NAN, 1);
  Set(1, 1, NAN);
  Set(1, -INFINITY, 1e9);
  EXPECT_EQ(FindingOf(Judge("legacy=1"), "nonfinite").observed(), 3);
  EXPECT_THAT(Broken(Judge("legacy=1")), ElementsAre("nonfinite"));
}

TEST_F(CannBenchTest, ALoneInfinityCountsAsTheLargestValueAndBreaksAGuard) {
  Set(1, INFINITY, 65000);
  Set(1, -65000, -INFINITY);
  ExpectOnlyTheGuard("nonfinite");
  Set(1, INFINITY, 64000);
  EXPECT_THAT(Broken(Judge("legacy=1")), Contains("normal_errors"));
  EXPECT_EQ(Judge().mismatch_count(), 3);
}

TEST_F(CannBenchTest, AGoldenThatOverflowsAFloatWithNoInfinityIsNan) {
  dtype_ = "float8_e4m3fn";
  Set(1, 448, 464);
  EXPECT_THAT(Broken(Judge()), IsEmpty());
  Set(1, 448, 465);
  EXPECT_THAT(Broken(Judge("legacy=1")), ElementsAre("nonfinite"));
}

TEST_F(CannBenchTest, TheCountsForgiveNoHugeError) {
  Set(1, 0.75, 0);
  EXPECT_THAT(Broken(Judge()), IsEmpty());
  Set(1, 0.8, 0);
  ExpectOnlyTheGuard("element_lost");
  EXPECT_EQ(FindingOf(Judge(), "element_lost").samples(0).index(), 937);
  EXPECT_TRUE(FindingOf(Judge("error_ratio=2"), "element_lost").blind());
  Set(1, 0, 0, 0.39);
  ExpectOnlyTheGuard("element_lost");
  Set(1, 0, 0, 0.41);
  EXPECT_TRUE(FindingOf(Judge(), "element_lost").blind());
}

TEST_F(CannBenchTest, ZerosAreWithinTheLimitsOfEightBitsAndBreakAGuard) {
  dtype_ = "float8_e4m3fn";
  std::ranges::fill(actual_, 0);
  ExpectOnlyTheGuard("signal");
  EXPECT_TRUE(FindingOf(Judge("signal=0"), "zeros_would_pass").blind());
}

TEST_F(CannBenchTest, ABaselineMustBeSoundOnlyIfItIsNeeded) {
  baseline_.assign(golden_.size(), 0);
  EXPECT_THAT(Broken(Judge()), IsEmpty());
  Set(1, 1.1, 1);
  ExpectOnlyTheGuard("baseline_unusable");
  baseline_ = actual_;
  EXPECT_THAT(Broken(Judge()), IsEmpty());
  EXPECT_TRUE(FindingOf(Judge(), "baseline_is_actual").blind());
}

TEST_F(CannBenchTest, SmallValuesMayNotAllBeLost) {
  for (double& x : golden_) x *= 0x1p-4;
  actual_ = golden_;
  dtype_ = "bfloat16";
  std::fill_n(golden_.begin(), 100, 0x1p-17);
  std::fill_n(actual_.begin(), 100, 0);
  ExpectOnlyTheGuard("small_values_lost");
}

TEST_F(CannBenchTest, JudgeAsChoosesTheRoundingToo) {
  Set(1, 1, 1 + 0x1p-9);
  dtype_ = "float32";
  EXPECT_THAT(Broken(Judge()), Contains("normal_errors"));
  EXPECT_EQ(FindingOf(Judge("judge_as=bfloat16"), "max_rel_error").observed(), 0);
}

TEST(CannBenchDtypeTest, IntegersMayDifferByTheThreshold) {
  const std::vector tensors = {Inline("int8", {127, -128}), Inline("int8", {126, -128})};
  EXPECT_THAT(Broken(ResultOf("cann_bench", tensors)), ElementsAre("mismatches"));
  EXPECT_THAT(Broken(ResultOf("cann_bench threshold=1", tensors)), IsEmpty());
  EXPECT_THAT(Broken(ResultOf("cann_bench legacy=1", {Inline("bool", {1}), Inline("bool", {0})})),
              ElementsAre("mismatches"));
}

TEST(CannBenchDtypeTest, ARelativeErrorThatOverflowsIsAnError) {
  EXPECT_THAT(Broken(ResultOf("cann_bench legacy=1",
                              {Inline("float64", {1, 1e308}), Inline("float64", {1, 0.01})})),
              Contains("normal_errors"));
}

TEST(CannBenchDtypeTest, WhatItCannotJudgeIsRefused) {
  const auto check = [](const char* criteria, const v1::Tensor& tensor) {
    return Check(Request(criteria, {tensor, tensor}));
  };
  EXPECT_THAT(check("cann_bench", Raw("complex64", Encode("float32", {1, 2}))),
              IsInvalid("no rule for complex64"));
  EXPECT_THAT(check("cann_bench", Inline("hifloat8", {1})), IsInvalid("no rule for hifloat8"));
  EXPECT_THAT(check("cann_bench threshold=0", Inline("float16", {1})), IsInvalid("exact"));
}

}  // namespace
}  // namespace precision::test
