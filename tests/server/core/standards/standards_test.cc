// What holds across the standards. tests/data/cases has the numbers of each.

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "server/core/standards/standard.h"
#include "tests/support/matchers.h"
#include "tests/support/tensors.h"

namespace precision::test {
namespace {

class StandardsTest : public testing::Test {
 protected:
  v1::PrecisionResult Judge(std::string_view criteria, const Numbers& actual) const {
    return ResultOf(criteria, {Inline("float16", actual), Inline("float16", golden_),
                               Inline("float16", baseline_)});
  }

  static std::vector<std::string> EveryCriteria() {
    std::vector<std::string> all;
    for (const Standard& standard : AllStandards()) all.emplace_back(standard.name);
    // These take codes, indices and numbers that are not positive.
    for (const char* const special : {"quantized", "topk", "logprobs"}) std::erase(all, special);
    for (const std::string& op_type : OpTypeNames()) all.push_back("op_type=" + op_type);
    return all;
  }

  Random random_{1};
  const Numbers golden_ = Normal(random_, 5000);
  const Numbers baseline_ = Perturbed(random_, golden_, 5e-4);
};

TEST_F(StandardsTest, EachPassesTheGoldenAndFailsGarbage) {
  Numbers one_nan = golden_;
  one_nan[4999] = NAN;
  for (const std::string& criteria : EveryCriteria()) {
    EXPECT_THAT(Broken(Judge(criteria, golden_)), IsEmpty()) << criteria;
    for (const Numbers& garbage : {Numbers(5000, 0), Numbers(5000, NAN), Numbers(5000, INFINITY),
                                   Normal(random_, 5000, 3), one_nan}) {
      EXPECT_EQ(Judge(criteria, garbage).verdict(), v1::VERDICT_FAIL)
          << criteria << " " << garbage[0];
    }
  }
}

TEST_F(StandardsTest, AResultsCriteriaRepeatItsJudgement) {
  const Numbers actual = Perturbed(random_, golden_, 2e-3);
  for (const std::string& criteria : EveryCriteria()) {
    v1::CheckRequest request = Request(
        criteria,
        {Inline("float16", actual), Inline("float32", golden_), Inline("float16", baseline_)});
    const v1::PrecisionResult first = Check(request).value().results(0);
    *request.mutable_criteria() = first.criteria();
    EXPECT_EQ(Check(request).value().results(0).DebugString(), first.DebugString());
  }
}

TEST_F(StandardsTest, AGarbageBaselineRescuesNothing) {
  const std::vector tensors = {Inline("float16", Normal(random_, 5000)), Inline("float32", golden_),
                               Inline("float16", Normal(random_, 5000))};
  for (const char* const criteria :
       {"double_benchmark", "baseline_ratio", "op_type=cv_fusion", "op_type"}) {
    EXPECT_THAT(Broken(ResultOf(criteria, tensors)), Contains("baseline_unusable")) << criteria;
  }
  EXPECT_THAT(Advised(ResultOf("double_benchmark legacy=1", tensors)),
              Contains("baseline_unusable"));
}

TEST_F(StandardsTest, TheStatedTolerancesAreTheSmallestThatPass) {
  const Numbers actual = Perturbed(random_, golden_, 0.01);
  for (const int either : {0, 1}) {
    const auto judge = [&](double atol, double rtol) {
      return Judge(fmt::format("allclose either={} atol={} rtol={}", either, atol, rtol), actual);
    };
    const v1::PrecisionResult failed = judge(1e-3, 1e-3);
    const v1::Finding& finding =
        *std::ranges::find(failed.findings(), "mismatches", &v1::Finding::rule);
    EXPECT_EQ(judge(finding.passing_atol(), 1e-3).mismatch_count(), 0);
    EXPECT_EQ(judge(1e-3, finding.passing_rtol()).mismatch_count(), 0);
    EXPECT_GT(judge(0.98 * finding.passing_atol(), 1e-3).mismatch_count(), 0);
    EXPECT_GT(judge(1e-3, 0.98 * finding.passing_rtol()).mismatch_count(), 0);
  }
}

TEST_F(StandardsTest, WarnsOnlyIfZerosWouldPass) {
  EXPECT_THAT(Advised(Judge("allclose atol=10", golden_)), ElementsAre("zeros_would_pass"));
  EXPECT_THAT(Advised(Judge("allclose atol=1", golden_)), IsEmpty());
  const v1::Tensor zeros = Inline("float16", Numbers(9, 0));
  EXPECT_THAT(Advised(ResultOf("allclose", {zeros, zeros})), IsEmpty());
}

TEST_F(StandardsTest, ABudgetForgivesNoNan) {
  Numbers actual = golden_;
  std::fill_n(actual.begin(), 5, 99);
  EXPECT_EQ(Judge("allclose signal=0 max_mismatch_ratio=0.001", actual).tolerance_used(), 1);
  EXPECT_THAT(Broken(Judge("allclose signal=0 max_mismatches=4 max_mismatch_ratio=0.001", actual)),
              ElementsAre("mismatches"));
  actual[0] = NAN;
  EXPECT_THAT(Broken(Judge("allclose signal=0 max_mismatches=100", actual)),
              ElementsAre("nonfinite"));
}

TEST_F(StandardsTest, BadCriteriaNameTheChoices) {
  const v1::Tensor one = Inline("float16", {1});
  const auto check = [&](const char* criteria) { return Check(Request(criteria, {one, one})); };
  EXPECT_THAT(check("close"), IsInvalid("the standards are relative, op_type"));
  EXPECT_THAT(check("op_type=matmul"), IsInvalid("the op types are na, move"));
  EXPECT_THAT(check("allclose rtoll=1"), IsInvalid("the parameters are rtol, atol"));
  EXPECT_THAT(check("allclose rtol=-1"), IsInvalid("not negative"));
  EXPECT_THAT(check("double_benchmark"), IsInvalid("baseline"));
}

}  // namespace
}  // namespace precision::test
