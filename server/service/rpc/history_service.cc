#include "server/service/rpc/history_service.h"

#include <string_view>

#include "server/service/drift/flaky.h"
#include "server/service/drift/regressions.h"
#include "server/service/goldens/caller_goldens.h"
#include "server/service/records/reports.h"

namespace precision {

template <typename Response, typename Answer>
grpc::Status HistoryService::Serve(grpc::ServerContext* context, std::string_view method,
                                   Response* response, Answer answer, Permission needed) {
  return admission_.Serve(*context, method, needed, [&](const Principal& who) -> Status {
    if (history_ == nullptr) {
      return absl::FailedPreconditionError(
          "this server keeps no history; start it with --state-dir or --database");
    }
    ASSIGN_OR_RETURN(*response, answer(CallerHistory(*history_, who)));
    return OkStatus();
  });
}

grpc::Status HistoryService::GetReport(grpc::ServerContext* context,
                                       const v1::GetReportRequest* request,
                                       v1::CheckReport* response) {
  return Serve(context, "GetReport", response, [&](const CallerHistory& history) {
    return history.Read(precision::GetReport, *request);
  });
}

grpc::Status HistoryService::ListReports(grpc::ServerContext* context,
                                         const v1::ListReportsRequest* request,
                                         v1::ListReportsResponse* response) {
  return Serve(context, "ListReports", response, [&](const CallerHistory& history) {
    return history.Read(precision::ListReports, *request);
  });
}

grpc::Status HistoryService::GetRun(grpc::ServerContext* context, const v1::GetRunRequest* request,
                                    v1::Run* response) {
  return Serve(context, "GetRun", response, [&](const CallerHistory& history) -> StatusOr<v1::Run> {
    // A run's failure may be among the reports that wait.
    RETURN_IF_ERROR(history_->CatchUp());
    return history.Read(precision::GetRun, *request);
  });
}

grpc::Status HistoryService::ListSeries(grpc::ServerContext* context,
                                        const v1::ListSeriesRequest* request,
                                        v1::ListSeriesResponse* response) {
  return Serve(context, "ListSeries", response,
               [&](const CallerHistory& history) -> StatusOr<v1::ListSeriesResponse> {
                 RETURN_IF_ERROR(history.RefreshDrifts(request->filter()));
                 return history.Read(precision::ListSeries, *request);
               });
}

grpc::Status HistoryService::GetSeries(grpc::ServerContext* context,
                                       const v1::GetSeriesRequest* request, v1::Series* response) {
  return Serve(context, "GetSeries", response, [&](const CallerHistory& history) {
    return history.Read(precision::GetSeries, *request, history.drift_min_ratio());
  });
}

grpc::Status HistoryService::ListDrifts(grpc::ServerContext* context,
                                        const v1::ListDriftsRequest* request,
                                        v1::ListDriftsResponse* response) {
  return Serve(context, "ListDrifts", response,
               [&](const CallerHistory& history) -> StatusOr<v1::ListDriftsResponse> {
                 RETURN_IF_ERROR(history.RefreshDrifts(request->filter()));
                 return history.Read(precision::ListDrifts, *request);
               });
}

grpc::Status HistoryService::AcceptDrifts(grpc::ServerContext* context,
                                          const v1::AcceptDriftsRequest* request,
                                          v1::AcceptDriftsResponse* response) {
  return Serve(
      context, "AcceptDrifts", response,
      [&](const CallerHistory& history) { return history.AcceptDrifts(*request); },
      Permission::kSubmit);
}

grpc::Status HistoryService::UndoAccept(grpc::ServerContext* context,
                                        const v1::UndoAcceptRequest* request,
                                        v1::UndoAcceptResponse* response) {
  return Serve(
      context, "UndoAccept", response,
      [&](const CallerHistory& history) { return history.UndoAccept(*request); },
      Permission::kSubmit);
}

grpc::Status HistoryService::ExpectFailures(grpc::ServerContext* context,
                                            const v1::ExpectFailuresRequest* request,
                                            v1::ExpectFailuresResponse* response) {
  const auto expect = [&](const CallerHistory& history) -> StatusOr<v1::ExpectFailuresResponse> {
    RETURN_IF_ERROR(history.ExpectFailures(*request));
    return v1::ExpectFailuresResponse();
  };
  return Serve(context, "ExpectFailures", response, expect, Permission::kSubmit);
}

grpc::Status HistoryService::ListRegressions(grpc::ServerContext* context,
                                             const v1::ListRegressionsRequest* request,
                                             v1::ListRegressionsResponse* response) {
  return Serve(context, "ListRegressions", response,
               [&](const CallerHistory& history) -> StatusOr<v1::ListRegressionsResponse> {
                 RETURN_IF_ERROR(history_->CatchUp());
                 RETURN_IF_ERROR(history.RefreshDrifts({}));
                 return history.Read(precision::ListRegressions, *request);
               });
}

grpc::Status HistoryService::ListFlaky(grpc::ServerContext* context,
                                       const v1::ListFlakyRequest* request,
                                       v1::ListFlakyResponse* response) {
  return Serve(context, "ListFlaky", response, [&](const CallerHistory& history) {
    return history.Read(precision::ListFlaky, *request);
  });
}

grpc::Status HistoryService::Compare(grpc::ServerContext* context,
                                     const v1::CompareRequest* request, v1::Comparison* response) {
  return Serve(context, "Compare", response,
               [&](const CallerHistory& history) -> StatusOr<v1::Comparison> {
                 RETURN_IF_ERROR(history_->CatchUp());
                 return history.Compare(*request);
               });
}

grpc::Status HistoryService::KeepTensors(grpc::ServerContext* context,
                                         const v1::KeptTensors* request,
                                         v1::KeepTensorsResponse* response) {
  const auto keep = [&](const CallerHistory& history) -> StatusOr<v1::KeepTensorsResponse> {
    ASSIGN_OR_RETURN(const std::string project, history.ProjectOf(request->report_id()));
    if (goldens_ != nullptr) {
      for (const std::string& digest : DigestsOf(request->request()))
        RETURN_IF_ERROR(CallerGoldens(*goldens_, history.who()).Share(digest, project));
    }
    RETURN_IF_ERROR(history.KeepTensors(*request));
    return v1::KeepTensorsResponse();
  };
  return Serve(context, "KeepTensors", response, keep, Permission::kSubmit);
}

grpc::Status HistoryService::GetKeptTensors(grpc::ServerContext* context,
                                            const v1::GetReportRequest* request,
                                            v1::KeptTensors* response) {
  return Serve(context, "GetKeptTensors", response, [&](const CallerHistory& history) {
    return history.Read(precision::GetKeptTensors, *request);
  });
}

}  // namespace precision
