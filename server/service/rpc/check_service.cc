#include "server/service/rpc/check_service.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "server/core/base/numbers.h"
#include "server/core/check/error_detail.h"
#include "server/service/rpc/inflow.h"
#include "server/service/rpc/metadata.h"

namespace precision {
namespace {

// gRPC can report the end of a stream a moment before it reports that the call was cancelled.
constexpr auto kCancelLag = std::chrono::milliseconds(20);

}  // namespace

Status CheckService::Run(grpc::ServerContext& context, const Principal& who,
                         const v1::CheckRequest& request, const NextMessage& next,
                         absl::FunctionRef<void(v1::CheckReport&)> reply) {
  RETURN_IF_ERROR(who.Require(request.subject().project()));
  const Interrupt interrupt = [&] { return CheckWanted(context); };
  Spool spool(checker_.space(), interrupt);
  bool ended = false;
  const NextMessage watched = [&](v1::CheckStreamRequest& message) {
    StatusOr<bool> got = next(message);
    ended = !got.value_or(true);
    return got;
  };
  // The history keeps whole reports.
  const Shortcuts shortcuts{.heeds_verdict_only = request.unrecorded()};
  StatusOr<v1::CheckReport> outcome =
      checker_.With(sources_(who, request.subject().project()), shortcuts)
          .Run(request, next ? watched : next, interrupt, spool);
  if (!outcome.ok()) {
    if (ended) std::this_thread::sleep_for(kCancelLag);
    RETURN_IF_ERROR(CheckWanted(context));
  }
  ASSIGN_OR_RETURN(v1::CheckReport report, recorder_.Record(request, std::move(outcome)));
  reply(report);
  return OkStatus();
}

grpc::Status CheckService::StreamedCheck(
    grpc::ServerContext* context,
    grpc::ServerUnaryStreamer<v1::CheckRequest, v1::CheckReport>* call) {
  return admission_.ServeInSlot(*context, "Check", [&](const Principal& who) -> Status {
    const int64_t size =
        ParseInteger(MetadataOf(*context, kRequestBytesKey)).value_or(max_message_bytes_);
    // A message is held twice while it is parsed.
    MemoryClaim claim(messages_);
    RETURN_IF_ERROR(claim.Await(2 * std::clamp<int64_t>(size, 0, max_message_bytes_),
                                [&] { return CheckWanted(*context); }));
    v1::CheckRequest request;
    ASSIGN_OR_RETURN(const bool got, StreamWatch::Reads(watch_, *context).Next(*call, request));
    if (!got) return Invalid("the request is missing or malformed");
    claim.ShrinkTo(request.GetCachedSize());
    // Held back, the reply leaves in one write with the status.
    return Run(*context, who, request, {}, [&](v1::CheckReport& report) {
      call->Write(report, grpc::WriteOptions().set_last_message());
    });
  });
}

grpc::Status CheckService::CheckStream(grpc::ServerContext* context,
                                       grpc::ServerReader<v1::CheckStreamRequest>* reader,
                                       v1::CheckReport* report) {
  return admission_.ServeStream(*context, "CheckStream", [&](const Principal& who) -> Status {
    Inflow inflow(watch_, lanes_, *context);
    v1::CheckStreamRequest first;
    ASSIGN_OR_RETURN(const bool got, inflow.Next(*reader, first));
    if (!got || !first.has_header()) return Invalid("a stream must start with a header");
    return Run(
        *context, who, first.header(), [&](auto& message) { return inflow.Next(*reader, message); },
        [&](v1::CheckReport& judged) { *report = std::move(judged); });
  });
}

grpc::Status CheckService::Lane(
    grpc::ServerContext* context,
    grpc::ServerReaderWriter<v1::LaneResponse, v1::LaneRequest>* stream) {
  return admission_.Serve(*context, "Lane", Permission::kSubmit, [&](const Principal& /*who*/) {
    return lanes_.Serve(*context, *stream);
  });
}

grpc::Status CheckService::RecordSearch(grpc::ServerContext* context,
                                        const v1::RecordSearchRequest* request,
                                        v1::RecordSearchResponse* response) {
  return admission_.Serve(*context, "RecordSearch", Permission::kSubmit,
                          [&](const Principal& who) -> Status {
                            RETURN_IF_ERROR(who.Require(request->subject().project()));
                            ASSIGN_OR_RETURN(*response, recorder_.RecordSearch(*request));
                            return OkStatus();
                          });
}

grpc::Status CheckService::GetCapabilities(grpc::ServerContext* context,
                                           const v1::GetCapabilitiesRequest* /*request*/,
                                           v1::Capabilities* capabilities) {
  return admission_.Serve(*context, "GetCapabilities", Permission::kAny,
                          [&](const Principal& /*who*/) {
                            *capabilities = capabilities_;
                            return OkStatus();
                          });
}

}  // namespace precision
