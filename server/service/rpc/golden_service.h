#pragma once

#include "precision/v1/goldens.grpc.pb.h"
#include "server/service/goldens/golden_store.h"
#include "server/service/rpc/admission.h"
#include "server/service/rpc/stream_watch.h"

namespace precision {

class GoldenService final : public v1::GoldenService::Service {
 public:
  // `store` may be null. The pointer and the references must outlive the service.
  GoldenService(Admission& admission, StreamWatch& watch, GoldenStore* store)
      : admission_(admission), watch_(watch), store_(store) {}

  grpc::Status FindMissingGoldens(grpc::ServerContext* context,
                                  const v1::FindMissingGoldensRequest* request,
                                  v1::FindMissingGoldensResponse* response) override;
  grpc::Status UploadGolden(grpc::ServerContext* context,
                            grpc::ServerReader<v1::UploadGoldenRequest>* reader,
                            v1::UploadGoldenResponse* response) override;

  grpc::Status DownloadGolden(grpc::ServerContext* context,
                              const v1::DownloadGoldenRequest* request,
                              grpc::ServerWriter<v1::DownloadGoldenResponse>* writer) override;

 private:
  Admission& admission_;
  StreamWatch& watch_;
  GoldenStore* const store_;
};

}  // namespace precision
