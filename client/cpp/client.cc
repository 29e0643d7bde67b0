#include "precision/client.h"

#include <fstream>
#include <memory>
#include <string>
#include <utility>

#include "client/cpp/submission.h"
#include "server/core/base/random_id.h"
#include "server/core/base/sha256.h"

namespace precision {
namespace {

using HistoryStub = v1::HistoryService::Stub;

template <typename Method, typename Request>
auto AskHistory(const Client::Connection& connection, Method method, const Request& request) {
  return connection.Call(*connection.history, method, request, connection.NewDeadline());
}

// A retry then changes nothing that the first attempt has changed.
template <typename Request>
Request WithId(Request request) {
  if (request.request_id().empty()) request.set_request_id(RandomId());
  return request;
}

}  // namespace

Client::Client(std::unique_ptr<Connection> connection) : connection_(std::move(connection)) {}
Client::~Client() = default;

StatusOr<std::unique_ptr<Client>> Client::Create(const ClientOptions& options) {
  ASSIGN_OR_RETURN(std::unique_ptr<Connection> connection, Connection::Open(options));
  return std::unique_ptr<Client>(new Client(std::move(connection)));
}

StatusOr<v1::CheckReport> Client::Check(const Case& what, const Progress& progress) const {
  ASSIGN_OR_RETURN(v1::CheckReport report, Submit(*connection_, what, progress));
  if (report.verdict() == v1::VERDICT_PASS || report.verdict() == v1::VERDICT_FAIL ||
      (report.verdict() == v1::VERDICT_ERROR && what.request().keep_going()))
    return report;
  return Error(StatusCode::kInternal, "{}: the reply has no verdict", connection_->options.address);
}

StatusOr<v1::Capabilities> Client::GetCapabilities() const {
  return connection_->Call(*connection_->checks, &v1::PrecisionService::Stub::GetCapabilities,
                           v1::GetCapabilitiesRequest(), connection_->NewDeadline());
}

StatusOr<v1::CheckReport> Client::GetReport(const v1::GetReportRequest& request) const {
  return AskHistory(*connection_, &HistoryStub::GetReport, request);
}

StatusOr<v1::ListReportsResponse> Client::ListReports(const v1::ListReportsRequest& request) const {
  return AskHistory(*connection_, &HistoryStub::ListReports, request);
}

StatusOr<v1::Run> Client::GetRun(const v1::GetRunRequest& request) const {
  return AskHistory(*connection_, &HistoryStub::GetRun, request);
}

StatusOr<v1::ListSeriesResponse> Client::ListSeries(const v1::ListSeriesRequest& request) const {
  return AskHistory(*connection_, &HistoryStub::ListSeries, request);
}

StatusOr<v1::Series> Client::GetSeries(const v1::GetSeriesRequest& request) const {
  return AskHistory(*connection_, &HistoryStub::GetSeries, request);
}

StatusOr<v1::ListDriftsResponse> Client::ListDrifts(const v1::ListDriftsRequest& request) const {
  return AskHistory(*connection_, &HistoryStub::ListDrifts, request);
}

StatusOr<v1::ListRegressionsResponse> Client::ListRegressions(
    const v1::ListRegressionsRequest& request) const {
  return AskHistory(*connection_, &HistoryStub::ListRegressions, request);
}

StatusOr<v1::ListFlakyResponse> Client::ListFlaky(const v1::ListFlakyRequest& request) const {
  return AskHistory(*connection_, &HistoryStub::ListFlaky, request);
}

StatusOr<v1::ListKernelsResponse> Client::ListKernels(const v1::ListKernelsRequest& request) const {
  return AskHistory(*connection_, &HistoryStub::ListKernels, request);
}

StatusOr<v1::ExpectFailuresResponse> Client::ExpectFailures(
    const v1::ExpectFailuresRequest& request) const {
  return AskHistory(*connection_, &HistoryStub::ExpectFailures, request);
}

StatusOr<v1::Comparison> Client::Compare(const v1::CompareRequest& request) const {
  return AskHistory(*connection_, &HistoryStub::Compare, request);
}

StatusOr<v1::KeptTensors> Client::GetKeptTensors(const v1::GetReportRequest& request) const {
  return AskHistory(*connection_, &HistoryStub::GetKeptTensors, request);
}

Status Client::DownloadGolden(const std::string& sha256, const std::string& path) const {
  v1::DownloadGoldenRequest request;
  request.set_sha256(sha256);
  return connection_->Retry(
      connection_->NewDeadline(), [&](grpc::ClientContext& context) -> Status {
        std::ofstream file(path, std::ios::binary);
        Sha256 hash;
        const auto stream = connection_->goldens->DownloadGolden(&context, request);
        for (v1::DownloadGoldenResponse message; stream->Read(&message);) {
          file << message.data();
          hash.Add(message.data());
        }
        RETURN_IF_ERROR(StatusOfCall(context, stream->Finish()));
        file.close();
        if (!file) return Invalid("{}: it cannot be written", path);
        return hash.Finish() == sha256 ? OkStatus()
                                       : absl::DataLossError("the stored file is damaged");
      });
}

StatusOr<v1::AcceptDriftsResponse> Client::AcceptDrifts(
    const v1::AcceptDriftsRequest& request) const {
  // An older server is refused before it can change a norm, here and in UndoAccept.
  RETURN_IF_ERROR(GetCapabilities().status());
  return AskHistory(*connection_, &HistoryStub::AcceptDrifts, WithId(request));
}

StatusOr<v1::UndoAcceptResponse> Client::UndoAccept(const v1::UndoAcceptRequest& request) const {
  RETURN_IF_ERROR(GetCapabilities().status());
  return AskHistory(*connection_, &HistoryStub::UndoAccept, WithId(request));
}

}  // namespace precision
