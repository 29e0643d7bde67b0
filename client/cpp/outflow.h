// Writes the messages of a stream, and turns to lanes if the server is far away.
#pragma once

#include <chrono>
#include <memory>
#include <utility>

#include "client/cpp/lane_set.h"

namespace precision {

// `Message` is CheckStreamRequest or UploadGoldenRequest. For one thread.
template <typename Message>
class Outflow {
 public:
  // `start` starts the call with `context`, and gives its ClientWriter.
  template <typename Start>
  Outflow(const Client::Connection& connection, grpc::ClientContext& context, const Start& start)
      : lanes_(connection, context), stream_(start()) {}

  // False if the call has ended.
  bool Write(const Message& message) {
    if (!on_lanes_ && IsSlow() && lanes_.Fill()) {
      Message turn;
      turn.set_on_lanes(true);
      if (!stream_->Write(turn)) return false;
      on_lanes_ = true;
    }
    if (on_lanes_) {
      message.SerializeToString(request_.add_messages());
      request_bytes_ += message.GetCachedSize();
      return request_bytes_ < kRequestBytes || SendRequest();
    }
    const auto start = std::chrono::steady_clock::now();
    const bool open = stream_->Write(message);
    waited_ += std::chrono::steady_clock::now() - start;
    written_ += message.GetCachedSize();
    return open;
  }

  // Ends the messages, and waits for the answer.
  grpc::Status Finish() {
    request_.set_last(true);
    if (on_lanes_) SendRequest();
    stream_->WritesDone();
    return stream_->Finish();
  }

 private:
  static constexpr int64_t kRequestBytes = 1 << 20;

  // Under 200 MB/s. Only a lane can tell whether that is the distance, or a busy server.
  bool IsSlow() const {
    return waited_ >= std::chrono::milliseconds(40) &&
           waited_ >= std::chrono::nanoseconds(5) * written_;
  }

  bool SendRequest() {
    lanes_.Fill();
    request_.set_number(requests_++);
    request_bytes_ = 0;
    return lanes_.Send(std::exchange(request_, {}));
  }

  LaneSet lanes_;
  const std::unique_ptr<grpc::ClientWriter<Message>> stream_;
  std::chrono::steady_clock::duration waited_ = {};
  int64_t written_ = 0;
  bool on_lanes_ = false;
  v1::LaneRequest request_;
  int64_t request_bytes_ = 0;
  int64_t requests_ = 0;
};

}  // namespace precision
