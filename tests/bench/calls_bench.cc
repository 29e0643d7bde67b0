// Calls on loopback, against a gRPC server that discards them.

#include <atomic>
#include <filesystem>
#include <thread>

#include "precision/version.h"
#include "tests/bench/comparison.h"
#include "tests/support/tensors.h"
#include "tests/support/test_server.h"

namespace precision::test {
namespace {

class Discarder final : public v1::PrecisionService::Service {
 public:
  Discarder() {
    grpc::ServerBuilder builder;
    builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port_);
    builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, 16);
    server_ = builder.RegisterService(this).BuildAndStart();
  }

  std::string address() const { return fmt::format("127.0.0.1:{}", port_); }

  grpc::Status Check(grpc::ServerContext* context, const v1::CheckRequest* /*request*/,
                     v1::CheckReport* /*report*/) override {
    return Answer(*context);
  }

  grpc::Status CheckStream(grpc::ServerContext* context,
                           grpc::ServerReader<v1::CheckStreamRequest>* reader,
                           v1::CheckReport* /*report*/) override {
    for (v1::CheckStreamRequest message; reader->Read(&message);) {
    }
    return Answer(*context);
  }

 private:
  static grpc::Status Answer(grpc::ServerContext& context) {
    context.AddTrailingMetadata(kVersionKey, std::string(kVersion));
    return grpc::Status::OK;
  }

  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

// A float16 output against a float32 golden.
v1::CheckRequest Passing(int64_t count) {
  Random random(1);
  const Numbers golden = Normal(random, count);
  v1::CheckRequest request = Request("", {Inline("float16", golden), Inline("float32", golden)});
  request.mutable_subject()->set_op("matmul");
  request.mutable_subject()->set_build("1");
  return request;
}

// 768 MiB, in chunks of 512 KiB and 1 MiB.
double MegabytesASecond(const Caller& caller) {
  constexpr int64_t kRounds = 512;
  v1::CheckStreamRequest first;
  v1::Output& output = *(*first.mutable_header() = Passing(1 << 18)).mutable_outputs(0);
  std::array<v1::CheckStreamRequest, 2> messages;
  int64_t total = 0;
  for (const int role : {0, 1}) {
    v1::Tensor& tensor = role == 0 ? *output.mutable_actual() : *output.mutable_golden();
    messages[role].mutable_chunk()->set_role(role == 0 ? v1::ROLE_ACTUAL : v1::ROLE_GOLDEN);
    messages[role].mutable_chunk()->set_data(tensor.data());
    tensor.set_streamed_bytes(kRounds * std::ssize(tensor.data()));
    total += tensor.streamed_bytes();
  }
  return static_cast<double>(total) / 1e6 / Seconds([&] {
           grpc::ClientContext context;
           v1::CheckReport report;
           const auto stream = caller.stub().CheckStream(&context, &report);
           stream->Write(first);
           for (int64_t round = 0; round < kRounds; ++round) {
             for (v1::CheckStreamRequest& message : messages) {
               message.mutable_chunk()->set_offset(round * std::ssize(message.chunk().data()));
               stream->Write(message);
             }
           }
           stream->WritesDone();
           if (!stream->Finish().ok()) throw std::runtime_error("the stream failed");
         });
}

double CallsASecond(const std::string& address) {
  constexpr int kCallers = 8;
  constexpr int kCalls = 1000;
  const v1::CheckRequest request = Passing(4096);
  return kCallers * kCalls / Seconds([&] {
           std::array<std::jthread, kCallers> callers;
           for (std::jthread& thread : callers) {
             thread = std::jthread([&] {
               const Caller caller(address);
               for (int i = 0; i < kCalls; ++i) caller.Check(request).value();
             });
           }
         });
}

// In milliseconds, over checks that come one at a time for two seconds.
double SmallCheckP99(const std::string& address) {
  const Caller caller(address);
  const v1::CheckRequest request = Passing(4096);
  std::vector<double> times;
  for (const absl::Time end = absl::Now() + absl::Seconds(2); absl::Now() < end;) {
    times.push_back(1e3 * Seconds([&] { caller.Check(request).value(); }));
    absl::SleepFor(absl::Milliseconds(1));
  }
  return Quantile(times, 0.99);
}

double SmallCheckP99UnderLoad(const std::string& address, const TempFolder& folder) {
  std::vector<v1::Tensor> files;
  for (const char* const name : {"a", "g"}) {
    files.emplace_back(Raw("float16", "")).set_path(folder.path(name));
  }
  const std::jthread load([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) Caller(address).Check(Request("", files)).value();
  });
  return SmallCheckP99(address);
}

}  // namespace

void BenchCalls() {
  const TempFolder folder;
  const Discarder discarder;
  const TestServer plain({.data_roots = {folder.path()}}, Log::Level::kInfo);
  const TestServer storing({.state_dir = folder.path("state")}, Log::Level::kInfo);
  const Caller to_plain(plain.address());
  const Caller to_discarder(discarder.address());
  Compare(
      "a stream, to one that is discarded", "MB/s", "at least 0.7", 9,
      [&] { return MegabytesASecond(to_plain); }, [&] { return MegabytesASecond(to_discarder); });
  Compare(
      "8 callers of 4,096 elements, to discarded calls", "calls/s", "at least 0.6", 5,
      [&] { return CallsASecond(plain.address()); },
      [&] { return CallsASecond(discarder.address()); });
  Compare(
      "the same with an SQLite history, to none", "calls/s", "at least 0.5", 5,
      [&] { return CallsASecond(storing.address()); },
      [&] { return CallsASecond(plain.address()); });
  for (const char* const name : {"a", "g"})
    std::filesystem::resize_file(folder.Write(name, ""), int64_t{2} << 30);
  Compare(
      "p99 of a small check beside a 4 GiB one, to idle", "ms", "at most 10 ms more", 3,
      [&] { return SmallCheckP99UnderLoad(plain.address(), folder); },
      [&] { return SmallCheckP99(plain.address()); });
}

}  // namespace precision::test
