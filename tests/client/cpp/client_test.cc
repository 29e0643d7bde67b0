// The public C++ API.

#include "precision/client.h"

#include <gtest/gtest-spi.h>

#include "precision/gtest.h"
#include "tests/support/matchers.h"
#include "tests/support/tensors.h"
#include "tests/support/test_server.h"

namespace precision::test {
namespace {

TEST(MatcherTest, JudgesAndExplains) {
  const std::vector<double> golden = {1, 2, 3};
  const std::vector<float> off = {1, 2.01F, 3};
  EXPECT_THAT((std::array{1.F, 2.F, 3.F}), MatchesGolden(golden));
  EXPECT_THAT(off, MatchesGolden(golden).Standard("allclose").Set("rtol", 0.01));
  EXPECT_NONFATAL_FAILURE(EXPECT_THAT(off, MatchesGolden(golden)), "broken: mismatches");
  EXPECT_NONFATAL_FAILURE(EXPECT_THAT(off, Not(MatchesGolden(golden).Standard("typo"))),
                          "could not be judged");
}

TEST(MatcherTest, ShowsAndRecordsTheWarningOfAPass) {
  const testing::TestResult& own = *testing::UnitTest::GetInstance()->current_test_info()->result();
  const std::vector<float> tiny = {1e-9F, 2e-9F};
  testing::internal::CaptureStdout();
  EXPECT_THAT((std::vector<float>{1, 2}), MatchesGolden(std::vector<float>{1, 2}));
  EXPECT_EQ(own.test_property_count(), 0);
  EXPECT_THAT(tiny, MatchesGolden(tiny));
  EXPECT_THAT(testing::internal::GetCapturedStdout(),
              testing::StartsWith("[ WARNING  ] precision: output: zeros_would_pass"));
  ASSERT_EQ(own.test_property_count(), 1);
  EXPECT_THAT(own.GetTestProperty(0).value(), HasSubstr("zeros_would_pass"));
}

TEST(ClientTest, GivesWhatTheLocalJudgeGives) {
  const TempFolder folder;
  const TestServer server({.data_roots = {folder.path()}, .state_dir = folder.path("state")});
  Random random(1);
  const Numbers golden = Normal(random, 500'000);
  const std::string actual = Encode("bfloat16", Perturbed(random, golden, 0.01));
  Case what;
  what.AddOutput("memory", TensorRef::Bytes(actual, "bfloat16", {{500, 1000}}),
                 TensorRef::Of(golden));
  what.AddOutput("file", TensorRef::File(folder.Write("a", actual), "bfloat16"),
                 TensorRef::Of(golden));
  const std::string expected = ReportText(LocalJudge().Check(what).value());
  EXPECT_THAT(expected, HasSubstr("2 of 2 outputs failed"));
  for (const auto& [paths, store] :
       {std::pair(false, false), {true, false}, {false, true}, {false, true}}) {
    const auto client =
        Client::Create({.address = server.address(), .server_paths = paths, .store_goldens = store})
            .value();
    const v1::CheckReport report = client->Check(what).value();
    EXPECT_EQ(ReportText(report), expected);
    EXPECT_THAT(report.request_id(), Not(IsEmpty()));
  }
}

TEST(ClientTest, JoinsUnevenPartsAndNamesTheWrongOne) {
  const TestServer server;
  Random random(2);
  const Numbers golden = Normal(random, 400'000);
  std::vector<std::vector<float>> parts = {{golden.begin(), golden.begin() + 3},
                                           {golden.begin() + 3, golden.end() - 70'001},
                                           {golden.end() - 70'001, golden.end()}};
  for (const bool spoilt : {false, true}) {
    if (spoilt) std::ranges::fill(parts[2], 0);
    Case what;
    what.AddJoined("y", {TensorRef::Of(parts[0]), TensorRef::Of(parts[1]), TensorRef::Of(parts[2])},
                   {TensorRef::Of(golden)}, "0");
    const v1::CheckReport report =
        Client::Create({.address = server.address()}).value()->Check(what).value();
    EXPECT_EQ(ReportText(report), ReportText(LocalJudge().Check(what).value()));
    EXPECT_EQ(report.verdict(), spoilt ? v1::VERDICT_FAIL : v1::VERDICT_PASS);
    EXPECT_EQ(report.results(0).joining().fault(), spoilt ? "part 2" : "");
  }
}

TEST(ClientTest, ACrashFailsAndKeepsItsGoldenAndItsInputFiles) {
  const TempFolder folder;
  const TestServer server({.state_dir = folder.path("state")});
  const std::array golden = {1.F};
  Case what;
  what.SetCrashed("launching\nbus error\n");
  const v1::CheckReport alone = LocalJudge().Check(what).value();
  EXPECT_EQ(alone.verdict(), v1::VERDICT_FAIL);
  what.AddOutput("", {}, TensorRef::Of(golden));
  what.AddInputFile(folder.Write("x.bin", "input"));
  const auto client = Client::Create({.address = server.address(), .keep_failures = true}).value();
  const v1::CheckReport report = client->Check(what).value();
  EXPECT_EQ(ReportText(report), ReportText(alone));

  v1::GetReportRequest asked;
  asked.set_report_id(report.report_id());
  const v1::CheckRequest kept = client->GetKeptTensors(asked).value().request();
  ASSERT_EQ(kept.outputs_size(), 1);
  EXPECT_TRUE(kept.outputs(0).actual().has_unavailable());
  EXPECT_TRUE(kept.outputs(0).golden().has_sha256());
  ASSERT_EQ(kept.input_files_size(), 1);
  EXPECT_EQ(kept.input_files(0).name(), "x.bin");
}

TEST(ClientTest, AnOutageIsNotBadInput) {
  const TestServer server;
  server.server().Drain();
  const std::array values = {1.F};
  Case what;
  what.AddOutput("", TensorRef::Of(values), TensorRef::Of(values));
  const Status status =
      Client::Create({.address = server.address(), .retries = 1}).value()->Check(what).status();
  EXPECT_THAT(status, IsTurnedAway(server.address()));
  EXPECT_FALSE(IsBadInput(status));
}

}  // namespace
}  // namespace precision::test
