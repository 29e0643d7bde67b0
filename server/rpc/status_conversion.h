// Abseil and gRPC number their status codes alike.
#pragma once

#include <grpcpp/support/status.h>

#include "server/base/status.h"
#include "server/base/text.h"

namespace precision {

// A message travels percent-encoded in a header, and clients refuse headers over 8 KiB.
inline constexpr size_t kMaxStatusBytes = 2000;

inline grpc::Status ToGrpc(const Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()),
          Abbreviate(Message(status), kMaxStatusBytes)};
}

inline Status FromGrpc(const grpc::Status& status) {
  return {static_cast<StatusCode>(status.error_code()), status.error_message()};
}

}  // namespace precision
