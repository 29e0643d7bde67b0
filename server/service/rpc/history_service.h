#pragma once

#include <string_view>

#include "precision/v1/history.grpc.pb.h"
#include "server/service/goldens/golden_store.h"
#include "server/service/history/caller_history.h"
#include "server/service/rpc/admission.h"

namespace precision {

class HistoryService final : public v1::HistoryService::Service {
 public:
  // The pointers may be null. They and `admission` must outlive the service.
  HistoryService(Admission& admission, History* history, GoldenStore* goldens)
      : admission_(admission), history_(history), goldens_(goldens) {}

  grpc::Status GetReport(grpc::ServerContext* context, const v1::GetReportRequest* request,
                         v1::CheckReport* response) override;
  grpc::Status ListReports(grpc::ServerContext* context, const v1::ListReportsRequest* request,
                           v1::ListReportsResponse* response) override;
  grpc::Status GetRun(grpc::ServerContext* context, const v1::GetRunRequest* request,
                      v1::Run* response) override;
  grpc::Status ListSeries(grpc::ServerContext* context, const v1::ListSeriesRequest* request,
                          v1::ListSeriesResponse* response) override;
  grpc::Status GetSeries(grpc::ServerContext* context, const v1::GetSeriesRequest* request,
                         v1::Series* response) override;
  grpc::Status ListDrifts(grpc::ServerContext* context, const v1::ListDriftsRequest* request,
                          v1::ListDriftsResponse* response) override;
  grpc::Status AcceptDrifts(grpc::ServerContext* context, const v1::AcceptDriftsRequest* request,
                            v1::AcceptDriftsResponse* response) override;

  grpc::Status UndoAccept(grpc::ServerContext* context, const v1::UndoAcceptRequest* request,
                          v1::UndoAcceptResponse* response) override;
  grpc::Status ExpectFailures(grpc::ServerContext* context,
                              const v1::ExpectFailuresRequest* request,
                              v1::ExpectFailuresResponse* response) override;
  grpc::Status ListRegressions(grpc::ServerContext* context,
                               const v1::ListRegressionsRequest* request,
                               v1::ListRegressionsResponse* response) override;
  grpc::Status ListFlaky(grpc::ServerContext* context, const v1::ListFlakyRequest* request,
                         v1::ListFlakyResponse* response) override;
  grpc::Status Compare(grpc::ServerContext* context, const v1::CompareRequest* request,
                       v1::Comparison* response) override;
  grpc::Status KeepTensors(grpc::ServerContext* context, const v1::KeptTensors* request,
                           v1::KeepTensorsResponse* response) override;
  grpc::Status GetKeptTensors(grpc::ServerContext* context, const v1::GetReportRequest* request,
                              v1::KeptTensors* response) override;

 private:
  // `answer` makes a StatusOr<Response> from a CallerHistory, if there is a history.
  template <typename Response, typename Answer>
  grpc::Status Serve(grpc::ServerContext* context, std::string_view method, Response* response,
                     Answer answer, Permission needed = Permission::kRead);

  Admission& admission_;
  History* const history_;
  GoldenStore* const goldens_;
};

}  // namespace precision
