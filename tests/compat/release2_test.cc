// A program written against what release 2 added to the public headers. Never adapt it.

#include <gmock/gmock.h>

#include "precision/client.h"
#include "precision/local_judge.h"
#include "tests/support/tensors.h"
#include "tests/support/test_server.h"

namespace {

namespace v1 = precision::v1;
using precision::TensorRef;

TEST(Release2Test, InputsCriteriaFoldersAndAPolicy) {
  const precision::test::TempFolder folder;
  const std::vector<int8_t> codes = {2, 4, 6, 99};
  const std::vector<float> scales = {0.5, 0.25};
  const std::vector<float> golden = {2, 4, 3, 0};
  const std::vector<uint8_t> mask = {1, 1, 1, 0};
  precision::Case what;
  what.AddOutput("y", TensorRef::Of(codes, TensorRef::Dims{4}).InBlocks({2}, 2, ""),
                 TensorRef::Of(golden));
  what.SetInput(v1::ROLE_SCALES, TensorRef::Of(scales));
  what.SetInput(v1::ROLE_MASK, TensorRef::Of(mask));
  v1::Criteria criteria;
  criteria.set_standard("allclose");
  what.AddCriteria("y*", criteria);

  precision::LocalJudge judge;
  EXPECT_FALSE(judge.LoadPolicy(folder.path("gone.json")).ok());
  const v1::CheckReport report = judge.Check(what).value();
  EXPECT_EQ(report.verdict(), v1::VERDICT_PASS);
  EXPECT_EQ(report.results(0).criteria().standard(), "allclose");

  for (const char* const side : {"a", "g"}) {
    std::filesystem::create_directory(folder.path(side));
    folder.Write(std::string(side) + "/y.bin", TensorRef::Of(golden).memory);
  }
  precision::Case dumps;
  dumps.AddOutput("", TensorRef::Folder(folder.path("a"), "float32"),
                  TensorRef::Folder(folder.path("g"), "float32"));
  EXPECT_EQ(judge.Check(dumps).value().verdict(), v1::VERDICT_PASS);
}

TEST(Release2Test, TheGateAndKeptTensors) {
  const precision::test::TempFolder folder;
  const precision::test::TestServer server({.state_dir = folder.path("state")});
  const std::unique_ptr<precision::Client> client =
      precision::Client::Create({.address = server.address(), .keep_failures = true}).value();
  const std::vector<float> golden = {1, 2};
  v1::GetReportRequest last;
  for (const auto& [run, second] : {std::pair("base", 2.0F), {"head", 3.0F}}) {
    const std::vector<float> actual = {1, second};
    precision::Case what;
    what.AddOutput("y", TensorRef::Of(actual), TensorRef::Of(golden));
    what.request().mutable_subject()->set_run_id(run);
    last.set_report_id(client->Check(what).value().report_id());
  }
  v1::CompareRequest sides;
  sides.mutable_base()->set_run_id("base");
  sides.mutable_head()->set_run_id("head");
  EXPECT_EQ(client->Compare(sides).value().newly_failing_size(), 1);
  EXPECT_TRUE(client->ListRegressions({}).ok());
  EXPECT_TRUE(client->ListFlaky({}).ok());
  EXPECT_TRUE(client->GetKeptTensors(last).ok());
  EXPECT_EQ(client->DownloadGolden(std::string(64, '0'), folder.path("out")).code(),
            absl::StatusCode::kNotFound);
}

}  // namespace
