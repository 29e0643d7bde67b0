// The gRPC port: its transport settings and credentials, with health and reflection.
#pragma once

#include <grpcpp/server.h>

#include <memory>
#include <string>
#include <vector>

#include "server/service/rpc/admission.h"

namespace precision {

struct ListenerOptions {
  std::string address = "127.0.0.1:50051";
  int64_t max_message_bytes = 64 << 20;
  int64_t stream_window_bytes = 512 << 10;

  // Whether gRPC may widen a stream's window to suit the distance.
  bool far() const { return stream_window_bytes > 1 << 20; }
  // Clients reconnect after this long, and so find replicas that are new. 0 is never.
  int64_t max_connection_seconds = 300;
};

struct Listener {
  std::unique_ptr<grpc::Server> server;
  std::string address;  // It tells a port that was given as 0.
};

// The other arguments must outlive the server.
StatusOr<Listener> Listen(const ListenerOptions& options, const Access& access,
                          const Admission& admission, const std::vector<grpc::Service*>& services);

}  // namespace precision
