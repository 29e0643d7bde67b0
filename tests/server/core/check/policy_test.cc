#include "server/core/check/policy.h"

#include <map>
#include <string>
#include <string_view>

#include "tests/support/matchers.h"
#include "tests/support/tensors.h"

namespace precision::test {
namespace {

constexpr const char* kPolicy = R"({"entries": [
  // Comments are allowed.
  {"name": "release", "project": "release", "dtype": "fp16", "enforce": true, "criteria": {"standard": "torch"}},
  {"name": "lse", "output": "*.lse", "criteria": {"standard": "roundoff"}},
  {"name": "fused", "op": "fused", "criteria": {"op_type": "vector_fusion", "params": {"t": 1}}},
  {"name": "matmul", "op": "mat*", "criteria": {"standard": "allclose", "params": {"rtol": "2^-4", "atol": 0.5}}},
  {"name": "rest", "criteria": {"standard": "ulp"}}
]})";

// The entry's name and the criteria that result.
std::string Apply(const std::string& project, const std::string& op, std::string_view asked,
                  bool has_baseline = false, std::string_view output = "y") {
  v1::Subject subject;
  subject.set_project(project);
  subject.set_op(op);
  v1::Criteria criteria = Request(asked, {}).criteria();
  std::string text = Policy::Parse(kPolicy).value().Apply(
      {subject, {&output, 1}, {&DtypeNamed("float16"), {}}, has_baseline}, criteria);
  text += ": " + criteria.standard() + criteria.judge_as();
  for (const auto& [name, value] : std::map(criteria.params().begin(), criteria.params().end()))
    text += fmt::format(" {}={}", name, value);
  return text;
}

TEST(PolicyTest, TheFirstMatchFillsInWhatIsLeftOut) {
  EXPECT_EQ(Apply("", "matmul", ""), "matmul: allclose atol=0.5 rtol=0.0625");
  EXPECT_EQ(Apply("", "matmul", "atol=1"), "matmul: allclose atol=1 rtol=0.0625");
  EXPECT_EQ(Apply("", "softmax", ""), "rest: ulp");
  EXPECT_EQ(Apply("", "matmul", "torch"), ": torch");
}

TEST(PolicyTest, AStandardThatIsImpliedCountsAsAskedFor) {
  EXPECT_EQ(Apply("", "matmul", "op_type=cast"), ": ");
  EXPECT_EQ(Apply("", "matmul", "", true), ": ");
  EXPECT_EQ(Apply("", "fused", "op_type=cast"), ": ");
  EXPECT_EQ(Apply("", "fused", "op_type=8"), "fused:  t=1");
}

TEST(PolicyTest, AnEntryCanBeForOneOutput) {
  EXPECT_EQ(Apply("", "matmul", "", true, "out.lse"), "lse: roundoff");
}

TEST(PolicyTest, NoRequestEscapesAnEnforcedEntry) {
  EXPECT_EQ(Apply("release", "matmul", "allclose atol=100 judge_as=bfloat16"), "release: torch");
}

TEST(PolicyTest, AMistakeNamesItsEntryAndField) {
  const auto parse = [](std::string_view entry) {
    return Policy::Parse(fmt::format(R"({{"entries": [{{"name": "n", {}}}]}})", entry));
  };
  EXPECT_THAT(parse(R"("criteria": {})"), IsOk());
  EXPECT_THAT(parse(R"("opp": "x", "criteria": {})"), IsInvalid("entry 1: unknown field \"opp\""));
  EXPECT_THAT(parse(R"("dtype": "float17", "criteria": {})"), IsInvalid("float17"));
  EXPECT_THAT(parse(R"("criteria": {"standard": "ulp", "params": {"rtol": 1}})"),
              IsInvalid("rtol"));
  EXPECT_THAT(parse(R"("op": "matmul ", "criteria": {})"), IsInvalid("white space"));
  EXPECT_THAT(Policy::Parse("{\n,"), IsInvalid("line 2"));
}

}  // namespace
}  // namespace precision::test
