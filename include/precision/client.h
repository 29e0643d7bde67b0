#pragma once

#include <absl/status/statusor.h>

#include <chrono>
#include <memory>
#include <string>

#include "precision/case.h"
#include "precision/v1/history.pb.h"

namespace precision {

struct ClientOptions {
  // HOST:PORT. Calls are spread over all the addresses that the host name has.
  std::string address;

  // Any of the files turns TLS on too. With no tls_ca, the system's authorities are trusted.
  bool tls = false;
  std::string tls_ca = {};  // Paths of PEM files.
  std::string tls_cert = {};
  std::string tls_key = {};
  std::string token = {};

  // For one call with all its retries.
  std::chrono::milliseconds timeout = std::chrono::minutes(30);
  // How often an outage is retried. The pauses double from about 0.1 s up to 5 s.
  int retries = 6;

  // Send the paths of files, for the server to read, instead of their bytes.
  bool server_paths = false;
  // Upload each golden only if the server has not stored it yet. A server that cannot store one
  // is sent its bytes as usual.
  bool store_goldens = false;
  // Leave the tensors and input files of a failed check in the server's store, for `precision
  // fetch`. If that fails, the report gets a note.
  bool keep_failures = false;
};

// Talks to precisiond. Errors are those that the API documents, except that a refused token is
// always UNAUTHENTICATED, so that IsBadInput does not take it for a path that may not be read.
class Client final : public Judge {
 public:
  // Reads the certificates, but connects only when it is first used.
  static absl::StatusOr<std::unique_ptr<Client>> Create(const ClientOptions& options);
  ~Client() override;

  // A request with no id gets a random one. A file that cannot be read is reported to the server,
  // which counts the check as an error.
  absl::StatusOr<v1::CheckReport> Check(const Case& what,
                                        const Progress& progress = {}) const override;
  absl::StatusOr<v1::Capabilities> GetCapabilities() const;

  absl::StatusOr<v1::CheckReport> GetReport(const v1::GetReportRequest& request) const;
  absl::StatusOr<v1::ListReportsResponse> ListReports(const v1::ListReportsRequest& request) const;
  absl::StatusOr<v1::Run> GetRun(const v1::GetRunRequest& request) const;
  absl::StatusOr<v1::ListSeriesResponse> ListSeries(const v1::ListSeriesRequest& request) const;
  absl::StatusOr<v1::Series> GetSeries(const v1::GetSeriesRequest& request) const;
  absl::StatusOr<v1::ListDriftsResponse> ListDrifts(const v1::ListDriftsRequest& request) const;
  // In these two, a request with no id gets a random one.
  absl::StatusOr<v1::AcceptDriftsResponse> AcceptDrifts(
      const v1::AcceptDriftsRequest& request) const;
  absl::StatusOr<v1::UndoAcceptResponse> UndoAccept(const v1::UndoAcceptRequest& request) const;
  absl::StatusOr<v1::ListRegressionsResponse> ListRegressions(
      const v1::ListRegressionsRequest& request) const;
  absl::StatusOr<v1::ListFlakyResponse> ListFlaky(const v1::ListFlakyRequest& request) const;
  absl::StatusOr<v1::ListKernelsResponse> ListKernels(const v1::ListKernelsRequest& request) const;
  absl::StatusOr<v1::ExpectFailuresResponse> ExpectFailures(
      const v1::ExpectFailuresRequest& request) const;
  absl::StatusOr<v1::Comparison> Compare(const v1::CompareRequest& request) const;
  absl::StatusOr<v1::KeptTensors> GetKeptTensors(const v1::GetReportRequest& request) const;
  // Writes a stored file to `path`, and checks its digest.
  absl::Status DownloadGolden(const std::string& sha256, const std::string& path) const;

  class Connection;

 private:
  explicit Client(std::unique_ptr<Connection> connection);

  std::unique_ptr<Connection> connection_;
};

}  // namespace precision
