// The whole server in this process, on free loopback ports.
#pragma once

#include <grpcpp/grpcpp.h>

#include <memory>
#include <string>
#include <vector>

#include "client/cpp/connection.h"
#include "precision/v1/precision.grpc.pb.h"
#include "server/service/daemon/server.h"

namespace precision::test {

// A connection of its own, with the calls of PrecisionService.
class Caller {
 public:
  explicit Caller(const std::string& address) {
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
    stub_ = v1::PrecisionService::NewStub(
        grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments));
  }

  v1::PrecisionService::Stub& stub() const { return *stub_; }

  StatusOr<v1::CheckReport> Check(const v1::CheckRequest& request) const {
    grpc::ClientContext context;
    v1::CheckReport report;
    RETURN_IF_ERROR(StatusOfCall(context, stub_->Check(&context, request, &report)));
    return report;
  }

  StatusOr<v1::CheckReport> Stream(const std::vector<v1::CheckStreamRequest>& messages) const {
    grpc::ClientContext context;
    v1::CheckReport report;
    const auto stream = stub_->CheckStream(&context, &report);
    for (const v1::CheckStreamRequest& message : messages) {
      if (!stream->Write(message)) break;
    }
    stream->WritesDone();
    RETURN_IF_ERROR(StatusOfCall(context, stream->Finish()));
    return report;
  }

 private:
  std::unique_ptr<v1::PrecisionService::Stub> stub_;
};

class TestServer {
 public:
  explicit TestServer(ServerOptions options = {}, Log::Level level = Log::Level::kError)
      : log_(false, level) {
    options.listener.address = options.http = "127.0.0.1:0";
    server_ = Server::Start(options, log_).value();
  }

  Server& server() const { return *server_; }
  const std::string& address() const { return server_->grpc_address(); }

 private:
  const Log log_;
  std::unique_ptr<Server> server_;
};

}  // namespace precision::test
