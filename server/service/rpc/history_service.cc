#include "server/service/rpc/history_service.h"

#include <string_view>

#include "precision/v1/history.grpc.pb.h"
#include "server/service/drift/flaky.h"
#include "server/service/drift/regressions.h"
#include "server/service/goldens/caller_goldens.h"
#include "server/service/history/caller_history.h"
#include "server/service/records/reports.h"

namespace precision {
namespace {

using Context = grpc::ServerContext;
using Caller = const CallerHistory&;
using enum Permission;

template <typename Response>
Status Answer(StatusOr<Response> answer, Response* response) {
  ASSIGN_OR_RETURN(*response, std::move(answer));
  return OkStatus();
}

class HistoryService final : public v1::HistoryService::Service {
 public:
  HistoryService(Admission& admission, History* history, GoldenStore* goldens)
      : admission_(admission), history_(history), goldens_(goldens) {}

  grpc::Status GetReport(Context* context, const v1::GetReportRequest* request,
                         v1::CheckReport* response) override {
    return Read(context, "GetReport", response, precision::GetReport, *request);
  }

  grpc::Status ListReports(Context* context, const v1::ListReportsRequest* request,
                           v1::ListReportsResponse* response) override {
    return Read(context, "ListReports", response, precision::ListReports, *request);
  }

  grpc::Status ListFlaky(Context* context, const v1::ListFlakyRequest* request,
                         v1::ListFlakyResponse* response) override {
    return Read(context, "ListFlaky", response, precision::ListFlaky, *request);
  }

  grpc::Status GetKeptTensors(Context* context, const v1::GetReportRequest* request,
                              v1::KeptTensors* response) override {
    return Read(context, "GetKeptTensors", response, precision::GetKeptTensors, *request);
  }

  grpc::Status GetRun(Context* context, const v1::GetRunRequest* request,
                      v1::Run* response) override {
    return Serve(context, "GetRun", kRead, [&](Caller history) {
      // A run's failure may be among the reports that wait.
      RETURN_IF_ERROR(history_->CatchUp());
      return Answer(history.Read(precision::GetRun, *request), response);
    });
  }

  grpc::Status ListSeries(Context* context, const v1::ListSeriesRequest* request,
                          v1::ListSeriesResponse* response) override {
    return Serve(context, "ListSeries", kRead, [&](Caller history) {
      RETURN_IF_ERROR(history.RefreshDrifts(request->filter()));
      return Answer(history.Read(precision::ListSeries, *request), response);
    });
  }

  grpc::Status GetSeries(Context* context, const v1::GetSeriesRequest* request,
                         v1::Series* response) override {
    return Serve(context, "GetSeries", kRead, [&](Caller history) {
      return Answer(history.Read(precision::GetSeries, *request, history.drift_min_ratio()),
                    response);
    });
  }

  grpc::Status ListDrifts(Context* context, const v1::ListDriftsRequest* request,
                          v1::ListDriftsResponse* response) override {
    return Serve(context, "ListDrifts", kRead, [&](Caller history) {
      RETURN_IF_ERROR(history.RefreshDrifts(request->filter()));
      return Answer(history.Read(precision::ListDrifts, *request), response);
    });
  }

  grpc::Status ListRegressions(Context* context, const v1::ListRegressionsRequest* request,
                               v1::ListRegressionsResponse* response) override {
    return Serve(context, "ListRegressions", kRead, [&](Caller history) {
      RETURN_IF_ERROR(history_->CatchUp());
      RETURN_IF_ERROR(history.RefreshDrifts({}));
      return Answer(history.Read(precision::ListRegressions, *request), response);
    });
  }

  grpc::Status ListKernels(Context* context, const v1::ListKernelsRequest* request,
                           v1::ListKernelsResponse* response) override {
    return Serve(context, "ListKernels", kRead, [&](Caller history) {
      RETURN_IF_ERROR(history_->CatchUp());
      return Answer(history.ListKernels(*request), response);
    });
  }

  grpc::Status Compare(Context* context, const v1::CompareRequest* request,
                       v1::Comparison* response) override {
    return Serve(context, "Compare", kRead, [&](Caller history) {
      RETURN_IF_ERROR(history_->CatchUp());
      return Answer(history.Compare(*request), response);
    });
  }

  grpc::Status AcceptDrifts(Context* context, const v1::AcceptDriftsRequest* request,
                            v1::AcceptDriftsResponse* response) override {
    return Serve(context, "AcceptDrifts", kSubmit,
                 [&](Caller history) { return Answer(history.AcceptDrifts(*request), response); });
  }

  grpc::Status UndoAccept(Context* context, const v1::UndoAcceptRequest* request,
                          v1::UndoAcceptResponse* response) override {
    return Serve(context, "UndoAccept", kSubmit,
                 [&](Caller history) { return Answer(history.UndoAccept(*request), response); });
  }

  grpc::Status ExpectFailures(Context* context, const v1::ExpectFailuresRequest* request,
                              v1::ExpectFailuresResponse* response) override {
    return Serve(context, "ExpectFailures", kSubmit, [&](Caller history) {
      return Answer(history.ExpectFailures(*request), response);
    });
  }

  grpc::Status KeepTensors(Context* context, const v1::KeptTensors* request,
                           v1::KeepTensorsResponse* /*response*/) override {
    return Serve(context, "KeepTensors", kSubmit, [&](Caller history) {
      ASSIGN_OR_RETURN(const std::string project, history.ProjectOf(request->report_id()));
      if (goldens_ != nullptr) {
        for (const std::string& digest : DigestsOf(request->request()))
          RETURN_IF_ERROR(CallerGoldens(*goldens_, history.who()).Share(digest, project));
      }
      return history.KeepTensors(*request);
    });
  }

 private:
  grpc::Status Serve(Context* context, std::string_view method, Permission needed,
                     absl::FunctionRef<Status(Caller)> work) {
    return admission_.Serve(*context, method, needed, [&](const Principal& who) {
      if (history_ != nullptr) return work({*history_, who});
      return absl::FailedPreconditionError(
          "this server keeps no history; start it with --state-dir or --database");
    });
  }

  // For a call that is one query, and nothing more.
  template <typename Request, typename Response>
  grpc::Status Read(Context* context, std::string_view method, Response* response,
                    StatusOr<Response> (*query)(Database&, const Request&),
                    const Request& request) {
    return Serve(context, method, kRead,
                 [&](Caller history) { return Answer(history.Read(query, request), response); });
  }

  Admission& admission_;
  History* const history_;
  GoldenStore* const goldens_;
};

}  // namespace

std::unique_ptr<grpc::Service> NewHistoryService(Admission& admission, History* history,
                                                 GoldenStore* goldens) {
  return std::make_unique<HistoryService>(admission, history, goldens);
}

}  // namespace precision
