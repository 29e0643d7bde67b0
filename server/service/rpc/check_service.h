#pragma once

#include <utility>

#include "absl/functional/function_ref.h"
#include "precision/v1/precision.grpc.pb.h"
#include "server/core/check/checker.h"
#include "server/service/rpc/admission.h"
#include "server/service/rpc/lanes.h"
#include "server/service/rpc/recorder.h"
#include "server/service/rpc/stream_watch.h"

namespace precision {

// Check reads its one message itself, so that it can wait for the memory first.
class CheckService final
    : public v1::PrecisionService::WithStreamedUnaryMethod_Check<v1::PrecisionService::Service> {
 public:
  // What a caller's check of a project may read. The arguments outlive the result.
  using SourcesFor = std::function<Sources(const Principal& who, const std::string& project)>;

  // The references must outlive the service.
  CheckService(Admission& admission, StreamWatch& watch, Lanes& lanes, const Checker& checker,
               SourcesFor sources, Recorder& recorder, v1::Capabilities capabilities)
      : admission_(admission),
        watch_(watch),
        lanes_(lanes),
        checker_(checker),
        sources_(std::move(sources)),
        recorder_(recorder),
        capabilities_(std::move(capabilities)),
        max_message_bytes_(capabilities_.limits().at("max_message_bytes")),
        messages_(checker.space().limits().max_memory_bytes / 4) {}

  int64_t claimed() const { return messages_.in_use(); }

  grpc::Status StreamedCheck(
      grpc::ServerContext* context,
      grpc::ServerUnaryStreamer<v1::CheckRequest, v1::CheckReport>* call) override;
  grpc::Status CheckStream(grpc::ServerContext* context,
                           grpc::ServerReader<v1::CheckStreamRequest>* reader,
                           v1::CheckReport* report) override;
  grpc::Status Lane(grpc::ServerContext* context,
                    grpc::ServerReaderWriter<v1::LaneResponse, v1::LaneRequest>* stream) override;
  grpc::Status RecordSearch(grpc::ServerContext* context, const v1::RecordSearchRequest* request,
                            v1::RecordSearchResponse* response) override;
  grpc::Status GetCapabilities(grpc::ServerContext* context,
                               const v1::GetCapabilitiesRequest* request,
                               v1::Capabilities* capabilities) override;

 private:
  Status Run(grpc::ServerContext& context, const Principal& who, const v1::CheckRequest& request,
             const NextMessage& next, absl::FunctionRef<void(v1::CheckReport&)> reply);

  Admission& admission_;
  StreamWatch& watch_;
  Lanes& lanes_;
  const Checker& checker_;
  const SourcesFor sources_;
  Recorder& recorder_;
  const v1::Capabilities capabilities_;
  const int64_t max_message_bytes_;
  MemoryPool messages_;
};

}  // namespace precision
