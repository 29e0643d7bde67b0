// Masks, scales and rows, however their bytes arrive. The pytest files hold them against plain
// models.

#include <algorithm>
#include <string>
#include <vector>

#include "precision/local_judge.h"
#include "server/core/check/checker.h"
#include "server/core/check/report_size.h"
#include "tests/support/matchers.h"
#include "tests/support/streams.h"
#include "tests/support/tensors.h"

namespace precision::test {
namespace {

TEST(StructuredTest, ChunksAndThreadsChangeNoResult) {
  Random random(1);
  const Dims shape = {5, 70001};
  const Numbers golden = Normal(random, ElementCount(shape), 30);
  Numbers codes = Perturbed(random, golden, 0.02);
  for (double& code : codes) code = std::clamp(code, -127.0, 127.0);
  Numbers visible(shape[1]);
  for (double& flag : visible) flag = static_cast<double>(Between(random, 0, 9));
  for (const char* const criteria : {"quantized", "logits", "similarity row_cosine=0.9999",
                                     "roundoff", "op_type op_type=rand"}) {
    v1::CheckRequest request =
        Request(criteria, {Inline("int8", codes, shape), Inline("float32", golden, shape)});
    v1::Output& output = *request.mutable_outputs(0);
    *output.mutable_mask() = Inline("int16", visible, {shape[1]});
    *output.mutable_scales() = Inline("float32", Numbers(size_t{2} * 4376, 1), {2, 4376});
    output.mutable_actual()->mutable_scaling()->add_block(3);
    output.mutable_actual()->mutable_scaling()->add_block(16);
    const std::string whole = Check(request).value().results(0).DebugString();
    for (const Order order : {Order::kInTurn, Order::kBackwards, Order::kShuffled}) {
      const Messages messages = AsStream(request, order, 50'000, random);
      ThreadPool pool(3);
      SpoolSpace space({});
      const auto report = Checker(pool, space, {}, {}).Run(messages[0].header(), Replay(messages));
      ASSERT_THAT(report, IsOk()) << criteria;
      EXPECT_EQ(report->results(0).DebugString(), whole) << criteria;
    }
  }
}

TEST(StructuredTest, TheLibraryTakesScalesAndMasks) {
  const std::vector<int8_t> codes = {127, -64, 0, 127};
  const std::vector<float> golden = {1.27F, -0.64F, 99, 254};
  const std::vector<float> scales = {0.01F, 2};
  const std::vector<uint8_t> mask = {1, 1, 0, 1};
  Case what;
  what.AddOutput("y", TensorRef::Of(codes).InBlocks({2}), TensorRef::Of(golden));
  what.SetInput(v1::ROLE_SCALES, TensorRef::Of(scales));
  what.request().mutable_criteria()->set_standard("quantized");
  const v1::Sample wrong =
      FindingOf(LocalJudge().Check(what).value().results(0), "mismatches").samples(0);
  EXPECT_EQ(wrong.code() + " " + wrong.scale() + " " + wrong.golden(), "0 2 99");
  what.SetInput(v1::ROLE_MASK, TensorRef::Of(mask));
  EXPECT_EQ(LocalJudge().Check(what).value().verdict(), v1::VERDICT_PASS);
}

TEST(StructuredTest, AModelsReportKeepsItsDivergenceAndCurveAtAnySize) {
  const TempFolder actual;
  const TempFolder golden;
  for (int i = 0; i < 300; ++i) {
    actual.Write(fmt::format("{}_layer.bin", i), Encode("float32", {1, i < 250 ? 2.0 : 3.0}));
    golden.Write(fmt::format("{}_layer.bin", i), Encode("float32", {1, 2}));
  }
  Case what;
  what.AddOutput("", TensorRef::Folder(actual.path(), "float32"), TensorRef::Folder(golden.path()));
  what.request().mutable_criteria()->set_standard("layers");
  v1::CheckReport report = LocalJudge().Check(what).value();
  FitReport(report, 10'000);
  EXPECT_LE(report.ByteSizeLong(), 10'200);
  EXPECT_EQ(report.divergence().last_good_output(), "249_layer");
  EXPECT_EQ(report.curve().errors_size(), 300);
  EXPECT_LT(report.results_size(), 250);
  EXPECT_EQ(report.results().rbegin()->output(), "250_layer");
  EXPECT_TRUE(report.results().rbegin()->diagnosis().has_heat_map());
}

}  // namespace
}  // namespace precision::test
