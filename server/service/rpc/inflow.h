// The messages that a client streams, whether they come on the call itself or on its lanes.
#pragma once

#include <memory>
#include <string>

#include "server/service/rpc/lanes.h"
#include "server/service/rpc/stream_watch.h"

namespace precision {

// For the call's own thread.
class Inflow {
 public:
  // The arguments must outlive it.
  Inflow(StreamWatch& watch, Lanes& lanes, grpc::ServerContext& context)
      : reads_(watch, context), lanes_(lanes), context_(context), call_(lanes.Enter(context)) {}
  ~Inflow() {
    if (call_ != nullptr) lanes_.Leave(*call_);
  }
  Inflow(const Inflow&) = delete;
  Inflow& operator=(const Inflow&) = delete;

  // As StreamWatch::Reads::Next.
  template <typename Message>
  StatusOr<bool> Next(grpc::ServerReader<Message>& reader, Message& message) {
    while (true) {
      ASSIGN_OR_RETURN(const std::string* const bytes, NextOnLanes());
      if (bytes != nullptr) {
        if (!message.ParseFromString(*bytes)) return Invalid("a message on a lane is malformed");
        return true;
      }
      ASSIGN_OR_RETURN(const bool got, reads_.Next(reader, message));
      if (!got || !message.on_lanes()) return got;
      on_lanes_ = true;
    }
  }

 private:
  // Null if the next message comes on the call itself.
  StatusOr<const std::string*> NextOnLanes();

  StreamWatch::Reads reads_;
  Lanes& lanes_;
  grpc::ServerContext& context_;
  const std::shared_ptr<Lanes::Call> call_;
  bool on_lanes_ = false;
  int64_t requests_ = 0;
  v1::LaneRequest request_;
  int used_ = 0;  // Of its messages.
};

}  // namespace precision
