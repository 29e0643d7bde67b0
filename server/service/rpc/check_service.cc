#include "server/service/rpc/check_service.h"

#include <chrono>
#include <thread>
#include <utility>

namespace precision {
namespace {

// gRPC can report the end of a stream a moment before it reports that the call was cancelled.
constexpr auto kCancelLag = std::chrono::milliseconds(20);

}  // namespace

Status CheckService::Run(grpc::ServerContext& context, const v1::CheckRequest& request,
                         const NextMessage& next, v1::CheckReport& report) {
  bool ended = false;
  const NextMessage watched = [&](v1::CheckStreamRequest& message) {
    StatusOr<bool> got = next(message);
    ended = !got.value_or(true);
    return got;
  };
  StatusOr<v1::CheckReport> outcome =
      checker_.Run(request, next ? watched : next, [&] { return CheckWanted(context); });
  if (!outcome.ok()) {
    if (ended) std::this_thread::sleep_for(kCancelLag);
    RETURN_IF_ERROR(CheckWanted(context));
  }
  ASSIGN_OR_RETURN(report, recorder_.Record(request, std::move(outcome)));
  return OkStatus();
}

grpc::Status CheckService::Check(grpc::ServerContext* context, const v1::CheckRequest* request,
                                 v1::CheckReport* report) {
  return gate_.ServeInSlot(*context, "Check", [&] { return Run(*context, *request, {}, *report); });
}

grpc::Status CheckService::CheckStream(grpc::ServerContext* context,
                                       grpc::ServerReader<v1::CheckStreamRequest>* reader,
                                       v1::CheckReport* report) {
  return gate_.ServeInSlot(*context, "CheckStream", [&]() -> Status {
    StreamWatch::Reads reads(watch_, *context);
    v1::CheckStreamRequest first;
    ASSIGN_OR_RETURN(const bool got, reads.Next(*reader, first));
    if (!got || !first.has_header()) return Invalid("a stream must start with a header");
    return Run(
        *context, first.header(), [&](auto& message) { return reads.Next(*reader, message); },
        *report);
  });
}

grpc::Status CheckService::GetCapabilities(grpc::ServerContext* context,
                                           const v1::GetCapabilitiesRequest* /*request*/,
                                           v1::Capabilities* capabilities) {
  return gate_.Serve(*context, "GetCapabilities", Permission::kAny, [&] {
    *capabilities = capabilities_;
    return OkStatus();
  });
}

}  // namespace precision
