// Small values are values, and other verdicts that are easy to get wrong.

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>
#include <vector>

#include "precision/report.h"
#include "server/core/standards/standard.h"
#include "server/core/tensor/rounding.h"
#include "tests/support/matchers.h"
#include "tests/support/tensors.h"

namespace precision::test {
namespace {

Numbers Times(Numbers values, double factor) {
  for (double& value : values) value *= factor;
  return values;
}

bool Warns(const v1::PrecisionResult& result) {
  return std::ranges::any_of(result.findings(), &v1::Finding::blind);
}

class GarbageTest : public testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(In, GarbageTest,
                         testing::Values("float16", "bfloat16", "float32", "float8_e4m3fn",
                                         "float8_e5m2"));

// Below what counts as real, and under PyTorch's own tolerances, a warning has to do.
TEST_P(GarbageTest, FailsOrWarnsAtEveryScaleUnderEveryStandard) {
  const Dtype& dtype = DtypeNamed(GetParam());
  Random random(1);
  const Numbers unit = Normal(random, 256);
  const Numbers unrelated = Normal(random, 256);
  for (int power = dtype.grid.min_exponent + 1; std::exp2(power + 2) < Rounding(dtype).largest();
       ++power) {
    const Numbers golden = Times(unit, std::exp2(power));
    const bool real = power > -20;
    for (const char* const criteria :
         {"relative", "op_type", "double_benchmark", "allclose", "dtype_tolerance",
          "torch same_dtype=0", "exact same_dtype=0", "ulp", "similarity", "baseline_ratio",
          "mixed_tolerance", "roundoff", "mean_max_relative", "cann_bench", "layers"}) {
      const std::string_view name = criteria;
      if (name == "double_benchmark" && dtype.bits == 8) continue;
      for (const Numbers& garbage :
           {Times(golden, 0), Times(golden, -1), Times(unrelated, std::exp2(power))}) {
        std::vector tensors = {Inline(dtype.name, garbage), Inline("float32", golden)};
        if (name == "double_benchmark" || name == "baseline_ratio")
          tensors.push_back(Inline(dtype.name, golden));
        const v1::PrecisionResult result = ResultOf(criteria, tensors);
        ASSERT_TRUE(result.verdict() == v1::VERDICT_FAIL ||
                    (Warns(result) && (!real || name.starts_with("torch"))))
            << criteria << " at 2^" << power;
      }
    }
  }
}

class SmallValuesTest : public testing::Test {
 protected:
  v1::PrecisionResult Judge(std::string_view criteria, double factor) const {
    return ResultOf(criteria,
                    {Inline("bfloat16", Times(golden_, factor)), Inline("float32", golden_)});
  }

  Random random_{1};
  const Numbers golden_ = Normal(random_, 4096, 1e-3);
};

TEST_F(SmallValuesTest, SignalSaysHowLargeTheGoldenIsAndHowToWaiveIt) {
  EXPECT_THAT(Broken(Judge("", 1)), IsEmpty());
  EXPECT_THAT(Broken(Judge("", 2)), ElementsAre("signal"));
  EXPECT_THAT(FindingOf(Judge("", 0), "signal").note(),
              testing::ContainsRegex("is 0.00(09|10).*atol or set signal=0"));
  for (const char* const waived : {"atol=0.01", "signal=0", "legacy=1"}) {
    EXPECT_THAT(Broken(Judge(waived, 0)), IsEmpty()) << waived;
    EXPECT_TRUE(Warns(Judge(waived, 0))) << waived;
  }
}

TEST_F(SmallValuesTest, CriteriaThatAreSentBackKeepTheGuard) {
  v1::CheckRequest request =
      Request("", {Inline("bfloat16", Times(golden_, 0)), Inline("float32", golden_)});
  *request.mutable_criteria() = Judge("", 0).criteria();
  EXPECT_THAT(Broken(Check(request).value().results(0)), ElementsAre("signal"));
}

TEST_F(SmallValuesTest, TheFloorOfARatioShrinksWithTheGoldenAndIsShown) {
  const Numbers tiny = Times(golden_, 0.01);
  const auto result = ResultOf("", {Inline("bfloat16", Perturbed(random_, tiny, 0.05)),
                                    Inline("float32", tiny), Inline("bfloat16", tiny)});
  EXPECT_THAT(Broken(result), ElementsAre("scaled_rmse_cv"));
  EXPECT_THAT(FindingOf(result, "scaled_rmse_cv").note(), HasSubstr("counts as the floor"));
}

TEST_F(SmallValuesTest, SimilaritySaysWhatItCannotSee) {
  EXPECT_THAT(Advised(Judge("similarity", 1)), IsEmpty());
  EXPECT_TRUE(FindingOf(Judge("similarity cosine=0.99", 2), "scale_ignored").blind());
  std::array sides = {Normal(random_, 4096), Normal(random_, 4096)};
  for (size_t i = 0; i < 4096; i += 3) sides[0][i] = sides[1][i] = -1e9;
  EXPECT_TRUE(FindingOf(ResultOf("similarity cosine=0.99",
                                 {Inline("float32", sides[0]), Inline("float32", sides[1])}),
                        "fill_dominates")
                  .blind());
}

TEST(VerdictTest, MixedToleranceCapsEveryElement) {
  Numbers golden(1000, 1);
  golden[0] = 32768;
  golden[1] = 0;
  Numbers actual = golden;
  actual[0] = 32800;
  const auto judge = [&] {
    return ResultOf("mixed_tolerance", {Inline("float16", actual), Inline("float32", golden)});
  };
  EXPECT_THAT(Broken(judge()), IsEmpty());
  actual[1] = 31;
  EXPECT_EQ(FindingOf(judge(), "max_abs_error").observed(), 31);
  EXPECT_THAT(Broken(judge()), ElementsAre("max_abs_error"));
  actual[1] = golden[1] = 70000;
  EXPECT_THAT(Broken(judge()), IsEmpty()) << "infinity is the golden, rounded";
}

TEST(VerdictTest, APerfectNarrowCastPassesUnlessAToleranceIsStated) {
  Random random(1);
  const Numbers golden = Normal(random, 3000);
  for (const char* const dtype : {"float8_e4m3fn", "float8_e5m2fnuz", "hifloat8"}) {
    EXPECT_THAT(Broken(ResultOf("", {Inline(dtype, golden), Inline("float64", golden)})), IsEmpty())
        << dtype;
    EXPECT_THAT(
        Broken(ResultOf("", {Inline(dtype, Times(golden, 1.1)), Inline("float32", golden)})),
        Contains("mismatches"))
        << dtype;
    EXPECT_THAT(Broken(ResultOf("rtol=1e-5", {Inline(dtype, golden), Inline("float32", golden)})),
                Contains("mismatches"))
        << dtype;
  }
}

TEST(VerdictTest, TorchRoundsItsBound) {
  EXPECT_THAT(
      Broken(ResultOf("torch", {Inline("float16", {-31.203125}), Inline("float16", {-31.234375})})),
      IsEmpty());
  EXPECT_THAT(
      Broken(ResultOf("torch", {Inline("float16", {-31.1875}), Inline("float16", {-31.234375})})),
      ElementsAre("mismatches"));
}

TEST(VerdictTest, ExactHeedsSameDtype) {
  EXPECT_THAT(Broken(ResultOf("exact", {Inline("float16", {1, 2}), Inline("float32", {1, 2})})),
              ElementsAre("dtype"));
  EXPECT_THAT(Broken(ResultOf("exact same_dtype=0",
                              {Inline("float16", {1, 2}), Inline("float32", {1, 2})})),
              IsEmpty());
  EXPECT_THAT(Broken(ResultOf("exact same_dtype=0",
                              {Inline("float16", {1, 2.0001}), Inline("float32", {1, 2.0001})})),
              ElementsAre("mismatches"));
}

TEST(WordingTest, FiguresAreNotRoundedIntoNonsense) {
  const auto result = ResultOf("similarity cosine=0.99999",
                               {Inline("float32", {1, 0.015}), Inline("float32", {1, 0})});
  EXPECT_THAT(result.summary(), HasSubstr("(limit 0.99999)"));
}

TEST(WordingTest, ValuesThatReadAlikeShowTheirBits) {
  EXPECT_THAT(
      ReportText(Check(Request("exact", {Raw("bool", "\xFF"), Raw("bool", "\x01")})).value()),
      testing::ContainsRegex("1 \\(0xff\\) +1 \\(0x01\\)"));
}

TEST(WordingTest, OnlyAPlausibleToleranceIsOffered) {
  for (const char* const dtype : {"float32", "int32"}) {
    const v1::Finding finding = FindingOf(
        ResultOf("", {Inline(dtype, {1, 2, 900}), Inline(dtype, {1, 2, 3})}), "mismatches");
    EXPECT_FALSE(finding.has_passing_atol() || finding.has_passing_rtol()) << dtype;
  }
}

}  // namespace
}  // namespace precision::test
