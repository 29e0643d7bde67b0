// Outputs are independent of each other.

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "server/core/base/text.h"
#include "server/core/check/checker.h"
#include "tests/support/matchers.h"
#include "tests/support/streams.h"
#include "tests/support/tensors.h"

namespace precision::test {
namespace {

// The tensors lie in the reverse of the order that the header lists them in.
v1::Tensor Safetensors(const std::vector<v1::Tensor>& tensors) {
  std::vector<std::string> entries(tensors.size());
  std::string data;
  for (size_t i = tensors.size(); i-- > 0;) {
    const size_t size = tensors[i].data().size();
    entries[i] = fmt::format(R"("t{}": {{"dtype": "{}", "shape": [{}], "data_offsets": [{}, {}]}})",
                             i, tensors[i].dtype(), size / DtypeNamed(tensors[i].dtype()).bytes(),
                             data.size(), data.size() + size);
    data += tensors[i].data();
  }
  const std::string header = "{" + Join(entries) + "}";
  const uint64_t length = header.size();
  v1::Tensor file;
  file.set_data(std::string(reinterpret_cast<const char*>(&length), 8) + header + data);
  return file;
}

std::vector<v1::Verdict> Verdicts(const v1::CheckReport& report) {
  std::vector<v1::Verdict> verdicts;
  for (const v1::PrecisionResult& result : report.results()) verdicts.push_back(result.verdict());
  return verdicts;
}

const v1::Tensor kOne = Inline("float16", {1});
const v1::Tensor kTwo = Inline("float16", {2});

TEST(KeepGoingTest, OneBadTensorIsAnErrorOfItsOwn) {
  const v1::Tensor index = Inline("int64", {1});
  const v1::Tensor golden = Safetensors({kOne, index, kOne});
  v1::CheckRequest request = Request("", {Safetensors({kOne, index, kTwo}), golden, golden});
  EXPECT_THAT(Check(request), IsInvalid("tensor \"t1\": double_benchmark: "));
  request.set_keep_going(true);
  const v1::CheckReport report = Check(request).value();
  EXPECT_THAT(Verdicts(report), ElementsAre(v1::VERDICT_PASS, v1::VERDICT_ERROR, v1::VERDICT_FAIL));
  EXPECT_EQ(report.verdict(), v1::VERDICT_ERROR);
  EXPECT_THAT(report.results(1).error(), HasSubstr("int64"));
}

TEST(KeepGoingTest, WithNothingJudgedItIsStillAnError) {
  v1::CheckRequest request = Request("", {Raw("float16", "abc"), kOne});
  request.set_keep_going(true);
  EXPECT_THAT(Check(request), IsInvalid("3 bytes"));
}

TEST(OutputsTest, ManyOfAnySizeComeInTheirOwnOrder) {
  v1::CheckRequest request;
  for (int i = 0; i < 600; ++i) {
    const v1::Tensor golden = Raw("int8", std::string(i % 250 == 7 ? 5 << 20 : 700, 0));
    v1::Tensor actual = golden;
    std::fill_n(actual.mutable_data()->begin(), i, 1);
    *request.add_outputs() = Request("", {actual, golden}).outputs(0);
  }
  const v1::CheckReport report = Check(request).value();
  for (int i = 0; i < 600; ++i) ASSERT_EQ(report.results(i).mismatch_count(), i);
}

TEST(OutputsTest, StreamedContainersNeedNoSpool) {
  Random random(1);
  std::array<std::vector<v1::Tensor>, 2> sides;
  for (int i = 0; i < 24; ++i) {
    const Numbers values = Normal(random, 100'000);
    sides[0].push_back(Inline("bfloat16", Perturbed(random, values, i == 5 ? 1 : 0)));
    sides[1].push_back(Inline("float32", values));
  }
  const v1::CheckRequest request = Request("", {Safetensors(sides[0]), Safetensors(sides[1])});
  Messages messages = AsStream(request, Order::kInTurn, 20'000, random);
  std::ranges::stable_sort(
      messages.begin() + 1, messages.end(), {}, [](const v1::CheckStreamRequest& message) {
        return message.chunk().offset() * (message.chunk().role() == v1::ROLE_ACTUAL ? 2 : 1);
      });
  ThreadPool pool(2);
  SpoolSpace space({.max_check_buffer_bytes = 2 << 20, .max_spool_bytes = 1});
  const v1::CheckReport report =
      Checker(pool, space, {}, {}).Run(messages[0].header(), Replay(messages)).value();
  const v1::CheckReport expected = Check(request).value();
  for (int i = 0; i < 24; ++i) {
    EXPECT_EQ(report.results(i).output(), fmt::format("t{}", i));
    EXPECT_EQ(report.results(i).verdict(), i == 5 ? v1::VERDICT_FAIL : v1::VERDICT_PASS);
    EXPECT_EQ(report.results(i).DebugString(), expected.results(i).DebugString());
  }
}

TEST(OutputCriteriaTest, TheFirstPatternThatMatchesCountsAndEachMustBeUsed) {
  v1::CheckRequest request =
      Request("", {Safetensors({kTwo, kTwo, kTwo}), Safetensors({kOne, kOne, kOne})});
  const auto add = [&](const char* pattern, const char* criteria) {
    v1::OutputCriteria& added = *request.add_output_criteria();
    added.set_output(pattern);
    *added.mutable_criteria() = Request(criteria, {}).criteria();
  };
  add("t1", "exact");
  add("t[12]", "atol=1");
  EXPECT_THAT(Verdicts(Check(request).value()),
              ElementsAre(v1::VERDICT_FAIL, v1::VERDICT_FAIL, v1::VERDICT_PASS));
  add("typo", "exact");
  EXPECT_THAT(Check(request), IsInvalid("\"typo\""));
}

TEST(DefaultStandardTest, YieldsToWhateverTheRequestSays) {
  const auto chosen = [](std::string_view criteria, const char* team, int tensors = 2) {
    v1::CheckRequest request = Request(criteria, std::vector(tensors, kOne));
    request.set_default_standard(team);
    return Check(request).value().results(0).criteria().standard();
  };
  EXPECT_EQ(chosen("", "roundoff"), "roundoff");
  EXPECT_EQ(chosen("equal_nan=1", "roundoff", 3), "roundoff");
  EXPECT_EQ(chosen("ulp", "roundoff"), "ulp");
  EXPECT_EQ(chosen("op_type=cast", "roundoff"), "op_type");
  EXPECT_EQ(chosen("rtol=0.1", "roundoff"), "dtype_tolerance");
  EXPECT_EQ(chosen("", "torch", 3), "double_benchmark");
}

}  // namespace
}  // namespace precision::test
