// The commands of `precision`, apart from how their flags are parsed.
#pragma once

#include <string>
#include <vector>

#include "client/cli/case_spec.h"
#include "client/cli/output.h"
#include "precision/client.h"

namespace precision {

struct CheckOptions {
  CaseSpec spec;
  std::string manifest;
  std::string policy;
  std::string junit;
  std::string html;
  int jobs = 8;
  int threads = 0;
  bool json = false;
  bool verdict_only = false;
};
// With no address in `server`, it checks in this process.
ExitStatus CheckCommand(const CheckOptions& options, const ClientOptions& server);

// Replaces this process with Python's search. It returns only if that cannot start.
ExitStatus SearchCommand(const std::vector<std::string>& arguments);

// Uses the actual's fields of `spec`.
ExitStatus InspectCommand(const std::string& path, const CaseSpec& spec, bool json);

// An empty name lists them all.
ExitStatus StandardsCommand(const std::string& name, const ClientOptions& server, bool json);

struct GenerateOptions {
  std::string path;
  std::string dtype;
  std::string shape;
  std::string format;  // Empty goes by the path's ending.
  uint64_t seed = 0;
};
ExitStatus GenerateCommand(const GenerateOptions& options);

struct HistoryQuery {
  CaseSpec subject;
  std::string id;  // Of a report, run or series.
  std::vector<std::string> verdicts;
  std::vector<std::string> states;  // Of kernels.
  std::string since;
  std::string until;
  int64_t limit = 20;
  std::string html;
  std::string regression;
  std::string acceptance;
  std::string server_flags;  // For a command that is printed, to reach the same server.
  std::string folder;        // For fetch.
  std::string base;
  std::string head;
  std::vector<std::string> skip;
  double min_ratio = 0;
  bool undo = false;
  bool allow_missing = false;
  bool markdown = false;
  bool exit_code = false;
  bool json = false;
};
using HistoryCommand = Status (*)(const Client& client, const HistoryQuery& query);
Status ListReportsCommand(const Client& client, const HistoryQuery& query);
Status ShowReportCommand(const Client& client, const HistoryQuery& query);
Status ShowRunCommand(const Client& client, const HistoryQuery& query);
Status KernelsCommand(const Client& client, const HistoryQuery& query);
Status SeriesCommand(const Client& client, const HistoryQuery& query);
Status FlakyCommand(const Client& client, const HistoryQuery& query);
Status FetchCommand(const Client& client, const HistoryQuery& query);
Status AcceptDriftCommand(const Client& client, const HistoryQuery& query);

// Those that can fail a job give whether it passes.
using GateCommand = StatusOr<bool> (*)(const Client& client, const HistoryQuery& query);
StatusOr<bool> DriftCommand(const Client& client, const HistoryQuery& query);
StatusOr<bool> CompareCommand(const Client& client, const HistoryQuery& query);

}  // namespace precision
