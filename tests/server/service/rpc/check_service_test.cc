// Each documented answer of PrecisionService, over a real socket.

#include "server/service/rpc/admission.h"
#include "tests/support/matchers.h"
#include "tests/support/streams.h"
#include "tests/support/test_server.h"

namespace precision::test {
namespace {

class CheckServiceTest : public testing::Test {
 protected:
  static ServerOptions Options(const TempFolder& folder) {
    return {.data_roots = {folder.path()},
            .check = {.max_outputs = 3,
                      .max_tensor_bytes = 1000,
                      .max_label_bytes = 64,
                      .max_text_bytes = 100},
            .stream = {.idle_seconds = 1},
            .max_checks = 2};
  }

  // Whatever happened, the server goes on serving.
  void TearDown() override { EXPECT_THAT(caller_.Check(good_), IsOk()); }

  template <typename Edit>
  StatusOr<v1::CheckReport> CheckWith(Edit edit) const {
    v1::CheckRequest request = good_;
    request.mutable_outputs(0)->set_name("y");
    edit(request, *request.mutable_outputs(0)->mutable_golden());
    return caller_.Check(request);
  }

  // A header, two chunks of the actual and four of the golden.
  Messages Sound() { return AsStream(good_, Order::kInTurn, 4, random_); }

  template <typename Edit>
  StatusOr<v1::CheckReport> StreamWith(Edit edit) {
    Messages messages = Sound();
    edit(messages);
    return caller_.Stream(messages);
  }

  Random random_{1};
  const TempFolder folder_;
  const TestServer server_{Options(folder_)};
  const Caller caller_{server_.address()};
  const v1::CheckRequest good_ =
      Request("", {Inline("float16", {1, 2, 3, 4}), Inline("float32", {1, 2, 3, 4})});
};

TEST_F(CheckServiceTest, TakesValuesPathsAndChunks) {
  folder_.Write("g.bin", good_.outputs(0).golden().data());
  EXPECT_EQ(CheckWith([](auto&, auto& golden) { golden.set_path("g.bin"); }).value().verdict(),
            v1::VERDICT_PASS);
  EXPECT_EQ(caller_.Stream(Sound()).value().verdict(), v1::VERDICT_PASS);
  const auto typed = CheckWith([](auto&, auto& golden) {
    for (const double value : {1, 2, 3, 5}) golden.mutable_values()->add_values(value);
  });
  EXPECT_EQ(typed.value().results(0).mismatch_count(), 1);
}

TEST_F(CheckServiceTest, EveryOutputCounts) {
  for (int bad = 0; bad < 3; ++bad) {
    v1::CheckRequest request;
    for (int i = 0; i < 3; ++i) *request.add_outputs() = good_.outputs(0);
    *request.mutable_outputs(bad)->mutable_actual() = Inline("float16", {0, 0, 0, 0});
    EXPECT_EQ(caller_.Check(request).value().verdict(), v1::VERDICT_FAIL);
  }
}

TEST_F(CheckServiceTest, BadInputNamesOutputTensorAndCause) {
  const auto about_golden = [](StatusCode code, const char* cause) {
    return testing::AllOf(Fails(code, "output \"y\": golden: "), Fails(code, cause));
  };
  constexpr StatusCode kInvalid = StatusCode::kInvalidArgument;
  EXPECT_THAT(CheckWith([](auto&, auto& g) { g.set_dtype("float17"); }),
              about_golden(kInvalid, "float17"));
  EXPECT_THAT(CheckWith([](auto&, auto& g) { g.mutable_shape()->add_dims(5); }),
              about_golden(kInvalid, "20 bytes, but there are 16"));
  EXPECT_THAT(CheckWith([](auto&, auto& g) { g.clear_source(); }),
              about_golden(kInvalid, "no source"));
  EXPECT_THAT(CheckWith([](auto&, auto& g) { g.set_data(""); }), about_golden(kInvalid, "empty"));
  EXPECT_THAT(CheckWith([](auto&, auto& g) { g.set_streamed_bytes(16); }),
              about_golden(kInvalid, "CheckStream"));
  EXPECT_THAT(CheckWith([](auto&, auto& g) { g.set_unavailable("it crashed"); }),
              about_golden(kInvalid, "it crashed"));
  EXPECT_THAT(CheckWith([](auto&, auto& g) { g.set_path("absent"); }),
              about_golden(StatusCode::kNotFound, "absent"));
  EXPECT_THAT(CheckWith([](auto&, auto& g) { g.set_path("../x"); }),
              about_golden(StatusCode::kPermissionDenied, "outside"));
  EXPECT_THAT(CheckWith([](auto&, auto& g) { g.set_sha256(std::string(64, 'a')); }),
              about_golden(StatusCode::kFailedPrecondition, "stored"));
  EXPECT_THAT(caller_.Check({}), IsInvalid("no outputs"));
  EXPECT_THAT(CheckWith([](auto& r, auto&) { *r.add_outputs() = r.outputs(0); }),
              IsInvalid("two outputs"));
}

TEST_F(CheckServiceTest, ARefusalNamesALimitInCapabilities) {
  grpc::ClientContext context;
  v1::Capabilities capabilities;
  ASSERT_TRUE(caller_.stub().GetCapabilities(&context, {}, &capabilities).ok());
  const auto over = [&](const char* limit) {
    return Fails(StatusCode::kResourceExhausted,
                 fmt::format("{} ({})", limit, capabilities.limits().at(limit)));
  };
  EXPECT_THAT(CheckWith([](auto&, auto& g) { g.set_data(std::string(1004, 0)); }),
              over("max_tensor_bytes"));
  EXPECT_THAT(CheckWith([](auto& r, auto&) { r.mutable_subject()->set_op(std::string(65, 'x')); }),
              over("max_label_bytes"));
  EXPECT_THAT(
      CheckWith([](auto& r, auto&) { r.mutable_subject()->set_op_params(std::string(101, 'x')); }),
      over("max_text_bytes"));
  EXPECT_THAT(CheckWith([](auto& r, auto&) { r.set_max_samples(1001); }), over("max_samples"));
  EXPECT_THAT(CheckWith([](auto& r, auto&) { r.add_outputs(), r.add_outputs(), r.add_outputs(); }),
              over("max_outputs"));
}

TEST_F(CheckServiceTest, AFaultyStreamIsNeverJudged) {
  EXPECT_THAT(StreamWith([](Messages& m) { m.clear(); }), IsInvalid("start with a header"));
  EXPECT_THAT(StreamWith([](Messages& m) { m.erase(m.begin()); }),
              IsInvalid("start with a header"));
  EXPECT_THAT(StreamWith([](Messages& m) { m.push_back(m[0]); }), IsInvalid("second header"));
  EXPECT_THAT(StreamWith([](Messages& m) { m.erase(m.begin() + 1); }), IsInvalid("actual: a gap"));
  EXPECT_THAT(StreamWith([](Messages& m) { m[2] = m[1]; }), IsInvalid("actual: an overlap"));
  EXPECT_THAT(StreamWith([](Messages& m) { m.pop_back(); }),
              IsInvalid("golden: the stream ended after 12 of the 16"));
  EXPECT_THAT(StreamWith([](Messages& m) { m.back().mutable_chunk()->set_data("12345"); }),
              IsInvalid("more than the 16"));
  EXPECT_THAT(StreamWith([](Messages& m) { m[1].mutable_chunk()->set_output(1); }),
              IsInvalid("output 1"));
  EXPECT_THAT(StreamWith([](Messages& m) { m[1].mutable_chunk()->clear_role(); }),
              IsInvalid("no role"));
}

TEST_F(CheckServiceTest, ASilentStreamIsEnded) {
  grpc::ClientContext context;
  v1::CheckReport report;
  const auto stream = caller_.stub().CheckStream(&context, &report);
  stream->Write(Sound()[0]);
  EXPECT_THAT(StatusOfCall(context, stream->Finish()),
              Fails(StatusCode::kCancelled, "idle_seconds"));
}

TEST(StoppingTest, NewChecksAreTurnedAway) {
  const TestServer server;
  EXPECT_THAT(Caller(server.address()).Check({}), IsInvalid(""));
  server.server().Drain();
  EXPECT_THAT(Caller(server.address()).Check({}), IsTurnedAway(""));
}

// Over a socket, such a call arrives only in the moment before gRPC stops listening.
TEST(StoppingTest, ACallThatStillReachesAdmissionIsUnavailable) {
  const Log log(false, Log::Level::kError);
  const auto access = Access::Create({}).value();
  Metrics metrics(10);
  Admission admission(*access, metrics, log, 1, 1);
  int served = 0;
  const auto call = [&] {
    grpc::ServerContext context;
    const grpc::Status status =
        admission.ServeInSlot(context, "Check", [&](const Principal& /*who*/) {
          ++served;
          return OkStatus();
        });
    return Status(static_cast<StatusCode>(status.error_code()), status.error_message());
  };
  EXPECT_THAT(call(), IsOk());
  admission.Drain();
  EXPECT_THAT(call(), Fails(StatusCode::kUnavailable, "stopping"));
  EXPECT_EQ(served, 1);
}

TEST(LargeReportTest, FitsTheDefaultMessageLimitAndKeepsItsVerdict) {
  Random random(1);
  v1::CheckRequest request = Request(
      "", {Inline("float32", Normal(random, 1000)), Inline("float32", Normal(random, 1000))});
  request.set_max_samples(1000);
  while (request.outputs_size() < 200) *request.add_outputs() = request.outputs(0);
  const TestServer server;
  const v1::CheckReport report = Caller(server.address()).Check(request).value();
  EXPECT_EQ(report.verdict(), v1::VERDICT_FAIL);
  EXPECT_EQ(report.results_size(), 200);
  EXPECT_THAT(report.notes(), Contains(HasSubstr("size limit")));
}

}  // namespace
}  // namespace precision::test
