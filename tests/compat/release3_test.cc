// A program written against what release 3 added to the public headers. Never adapt it.

#include <gmock/gmock.h>

#include "precision/client.h"
#include "precision/local_judge.h"
#include "tests/support/tensors.h"
#include "tests/support/test_server.h"

namespace {

namespace v1 = precision::v1;
using precision::TensorRef;

TEST(Release3Test, JoinedPartsAndNoise) {
  const std::vector<float> first = {1, 2};
  const std::vector<float> second = {3, 4.01};
  const std::vector<float> golden = {1, 2, 3, 4};
  const std::vector<float> noise = {0.1};
  precision::Case what;
  what.AddJoined("y", {TensorRef::Of(first), TensorRef::Of(second)}, {TensorRef::Of(golden)}, "0");
  what.request().mutable_criteria()->set_standard("roundoff");
  const v1::CheckReport report = precision::LocalJudge().Check(what).value();
  EXPECT_EQ(report.verdict(), v1::VERDICT_FAIL);
  EXPECT_EQ(report.results(0).joining().part_count(), 2);
  what.SetInput(v1::ROLE_NOISE, TensorRef::Of(noise));
  EXPECT_EQ(precision::LocalJudge().Check(what).value().verdict(), v1::VERDICT_PASS);
  EXPECT_EQ(TensorRef::Of(golden).Packed("gptq").tensor.scaling().packing(), "gptq");
}

TEST(Release3Test, UnrecordedChecksAndUndo) {
  const precision::test::TempFolder folder;
  const precision::test::TestServer server({.state_dir = folder.path("state")});
  const std::unique_ptr<precision::Client> client =
      precision::Client::Create({.address = server.address()}).value();
  const std::vector<float> golden = {1, 2};
  precision::Case what;
  what.AddOutput("y", TensorRef::Of(golden), TensorRef::Of(golden));
  what.request().set_unrecorded(true);
  EXPECT_GE(client->Check(what).value().api_revision(), 4);
  EXPECT_EQ(client->ListReports({}).value().reports_size(), 0);
  EXPECT_EQ(client->UndoAccept({}).status().code(), absl::StatusCode::kNotFound);
}

}  // namespace
