#pragma once

#include <utility>

#include "precision/v1/precision.grpc.pb.h"
#include "server/core/check/checker.h"
#include "server/service/rpc/gate.h"
#include "server/service/rpc/recorder.h"
#include "server/service/rpc/stream_watch.h"

namespace precision {

class CheckService final : public v1::PrecisionService::Service {
 public:
  // The references must outlive the service.
  CheckService(Gate& gate, StreamWatch& watch, const Checker& checker, Recorder& recorder,
               v1::Capabilities capabilities)
      : gate_(gate),
        watch_(watch),
        checker_(checker),
        recorder_(recorder),
        capabilities_(std::move(capabilities)) {}

  grpc::Status Check(grpc::ServerContext* context, const v1::CheckRequest* request,
                     v1::CheckReport* report) override;
  grpc::Status CheckStream(grpc::ServerContext* context,
                           grpc::ServerReader<v1::CheckStreamRequest>* reader,
                           v1::CheckReport* report) override;
  grpc::Status GetCapabilities(grpc::ServerContext* context,
                               const v1::GetCapabilitiesRequest* request,
                               v1::Capabilities* capabilities) override;

 private:
  Status Run(grpc::ServerContext& context, const v1::CheckRequest& request, const NextMessage& next,
             v1::CheckReport& report);

  Gate& gate_;
  StreamWatch& watch_;
  const Checker& checker_;
  Recorder& recorder_;
  const v1::Capabilities capabilities_;
};

}  // namespace precision
