// A program written against the public headers of release 1. Add to it; never adapt it.

#include <gmock/gmock.h>

#include "precision/client.h"
#include "precision/gtest.h"
#include "precision/local_judge.h"
#include "precision/report.h"
#include "precision/version.h"
#include "tests/support/tensors.h"
#include "tests/support/test_server.h"

struct Half {
  uint16_t bits;
};
template <>
inline constexpr std::string_view precision::kDtypeOf<Half> = "float16";

namespace {

namespace v1 = precision::v1;
using precision::TensorRef;

class Refusing final : public precision::Judge {
 public:
  absl::StatusOr<v1::CheckReport> Check(const precision::Case& /*what*/,
                                        const precision::Progress& /*progress*/) const override {
    return absl::InvalidArgumentError("no");
  }
};

TEST(Release1Test, ACaseIsJudgedInProcessAndByAServer) {
  const precision::test::TempFolder folder;
  const precision::test::TestServer server({.state_dir = folder.path("state")});
  const std::vector<Half> actual = {{0x3C00}, {0x4000}};
  const std::vector<float> golden = {1, 2};
  const TensorRef lent = TensorRef::Of(golden, TensorRef::Dims{2});
  precision::Case what;
  v1::Output& output = what.AddOutput("y", TensorRef::Of(actual), lent,
                                      TensorRef::Bytes(lent.memory, lent.tensor.dtype(), {}));
  output.mutable_criteria()->set_standard("allclose");
  what.AddOutput("z", TensorRef::File(folder.Write("z", lent.memory), "float32", {}), lent);
  what.request().mutable_subject()->set_run_id("run");
  what.request().mutable_subject()->set_build("b1");
  EXPECT_EQ(std::as_const(what).request().outputs_size(), 2);
  EXPECT_EQ(what.Memory(0, 1), lent.memory);

  const precision::ClientOptions in_order{server.address(),        false, "",    "",  "", "",
                                          std::chrono::minutes(1), 0,     false, true};
  const std::unique_ptr<precision::Client> client = precision::Client::Create(in_order).value();
  const precision::LocalJudge local(1);
  const precision::Progress progress = [](int64_t /*done*/, int64_t /*total*/) {};
  EXPECT_EQ(local.Check(what, progress).value().verdict(), v1::VERDICT_PASS);
  const v1::CheckReport report = client->Check(what).value();
  EXPECT_THAT(precision::ReportText(report, false), testing::HasSubstr("PASS"));
  EXPECT_THAT(precision::ReportHtml(report), testing::HasSubstr("<html"));
  EXPECT_TRUE(precision::IsBadInput(Refusing().Check(what, {}).status()));
  EXPECT_EQ(local.GetCapabilities().version(), precision::kVersion);
  EXPECT_EQ(client->GetCapabilities().value().version(), precision::kVersion);

  v1::GetReportRequest one_report;
  one_report.set_report_id(report.report_id());
  v1::GetRunRequest one_run;
  one_run.set_run_id("run");
  v1::GetSeriesRequest one_series;
  one_series.set_series_id(client->ListSeries({}).value().series(0).series_id());
  EXPECT_EQ(client->GetReport(one_report).value().results_size(), 2);
  EXPECT_EQ(client->ListReports({}).value().reports_size(), 1);
  EXPECT_EQ(client->GetRun(one_run).value().tally().passes(), 1);
  EXPECT_EQ(client->GetSeries(one_series).value().points_size(), 1);
  EXPECT_EQ(client->ListDrifts({}).value().drifts_size(), 0);
  EXPECT_EQ(client->AcceptDrifts({}).value().accepted_count(), 0);
}

TEST(Release1Test, OptionsKeepTheirDefaults) {
  const precision::ClientOptions options{.address = "host:1"};
  EXPECT_EQ(options.timeout, std::chrono::minutes(30));
  EXPECT_EQ(options.retries, 6);
  EXPECT_FALSE(options.tls || options.server_paths || options.store_goldens);
  EXPECT_EQ(options.tls_ca + options.tls_cert + options.tls_key + options.token, "");
}

TEST(Release1Test, TheMatcherTakesEachSetting) {
  const std::vector<float> golden = {1, 2};
  precision::GoldenMatcher matcher = precision::MatchesGolden(golden);
  matcher.Baseline(golden).Standard("op_type").OpType("move").JudgeAs("float16").Set("t", 0.5);
  EXPECT_THAT((std::vector<float>{1, 2.25}), matcher);
  EXPECT_THAT((std::vector<float>{1, 9}), testing::Not(matcher));
}

}  // namespace
