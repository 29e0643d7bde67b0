#include "client/cpp/lane_set.h"

#include <gmock/gmock.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>

#include <atomic>
#include <chrono>
#include <string>
#include <thread>

namespace precision {
namespace {

using namespace std::chrono_literals;

// A near server that is busy at first: four lanes take long to open, and a fifth does not.
class BusyAtFirst final : public v1::PrecisionService::Service {
 public:
  grpc::Status Lane(grpc::ServerContext* /*context*/,
                    grpc::ServerReaderWriter<v1::LaneResponse, v1::LaneRequest>* stream) override {
    const int number = ++started_;
    if (number <= 4) std::this_thread::sleep_for(number * 50ms);
    v1::LaneResponse response;
    response.set_share(number < 4 ? 4 : 5);
    stream->Write(response);
    ++answered_;
    for (v1::LaneRequest request; stream->Read(&request);) {
    }
    return grpc::Status::OK;
  }

  int answered() const { return answered_; }

 private:
  std::atomic<int> started_ = 0;
  std::atomic<int> answered_ = 0;
};

TEST(LaneSet, KeepsTheLanesThatItHasOfferedThoughTheServerProvesNear) {
  BusyAtFirst service;
  int port = 0;
  const auto server = grpc::ServerBuilder()
                          .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
                          .RegisterService(&service)
                          .BuildAndStart();
  const auto connection =
      Client::Connection::Open({.address = "127.0.0.1:" + std::to_string(port)});
  ASSERT_TRUE(connection.ok());
  grpc::ClientContext call;
  LaneSet lanes(**connection, call);
  while (!lanes.Fill()) std::this_thread::sleep_for(1ms);
  // The call would now say on_lanes, and gather its first request.
  for (; service.answered() < 5; lanes.Fill()) std::this_thread::sleep_for(1ms);
  std::this_thread::sleep_for(50ms);
  EXPECT_TRUE(lanes.Fill());
  EXPECT_TRUE(lanes.Send({}));
}

}  // namespace
}  // namespace precision
