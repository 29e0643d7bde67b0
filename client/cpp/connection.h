// A channel with the credentials, deadline and retries that every call gets.
#pragma once

#include <absl/functional/function_ref.h>
#include <grpcpp/client_context.h>

#include <chrono>
#include <memory>

#include "precision/client.h"
#include "precision/v1/goldens.grpc.pb.h"
#include "precision/v1/history.grpc.pb.h"
#include "precision/v1/precision.grpc.pb.h"
#include "server/core/base/status.h"
#include "server/core/check/error_detail.h"

namespace precision {

// The pause before a server is asked again doubles, from the first to the longest.
inline constexpr std::chrono::milliseconds kFirstPause(100);
inline constexpr std::chrono::seconds kLongestPause(5);

// The status of a call that has ended, with its ErrorDetail. UNIMPLEMENTED if the answer came from
// a server that is older than this client, which would have skipped the fields that it does not
// know.
Status StatusOfCall(const grpc::ClientContext& context, const grpc::Status& status);

// Safe from any thread.
class Client::Connection {
 public:
  using Deadline = std::chrono::system_clock::time_point;

  static StatusOr<std::unique_ptr<Connection>> Open(const ClientOptions& options);

  Deadline NewDeadline() const { return std::chrono::system_clock::now() + options.timeout; }

  // Gives a new context the deadline and the token.
  void Prepare(Deadline deadline, grpc::ClientContext& context) const;

  // Calls `attempt` with a new context while the server is busy, absent or lost, until the
  // retries or the time are used up. An outage's message names the server.
  Status Retry(Deadline deadline, absl::FunctionRef<Status(grpc::ClientContext&)> attempt) const;

  template <typename Stub, typename Request, typename Response>
  StatusOr<Response> Call(Stub& stub,
                          grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                       Response*),
                          const Request& request, Deadline deadline) const {
    Response response;
    RETURN_IF_ERROR(Retry(deadline, [&](auto& context) {
      context.AddMetadata(kRequestBytesKey, std::to_string(request.ByteSizeLong()));
      return StatusOfCall(context, (stub.*method)(&context, request, &response));
    }));
    return response;
  }

  const ClientOptions options;
  const std::shared_ptr<grpc::Channel> channel;
  const std::unique_ptr<v1::PrecisionService::Stub> checks;
  const std::unique_ptr<v1::HistoryService::Stub> history;
  const std::unique_ptr<v1::GoldenService::Stub> goldens;
};

}  // namespace precision
