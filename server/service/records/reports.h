// Reading stored reports, and the tallies of them. Errors are those of HistoryService.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "precision/v1/history.pb.h"
#include "server/service/database/conditions.h"
#include "server/service/records/record.h"

namespace precision {

StatusOr<v1::CheckReport> GetReport(Database& database, const v1::GetReportRequest& request);
StatusOr<v1::ListReportsResponse> ListReports(Database& database,
                                              const v1::ListReportsRequest& request);
StatusOr<v1::Run> GetRun(Database& database, const v1::GetRunRequest& request);

// The same with the groups that are too many for a reply.
StatusOr<v1::Run> GetWholeRun(Database& database, const v1::GetRunRequest& request);

inline v1::Verdict VerdictOfRun(const v1::Tally& tally) {
  return tally.failures() + tally.errors() > tally.expected() ? v1::VERDICT_FAIL : v1::VERDICT_PASS;
}

StatusOr<v1::KeptTensors> GetKeptTensors(Database& database, const v1::GetReportRequest& request);
Status KeepTensors(Database& database, const v1::KeptTensors& kept);

// Over the table of reports. The trials of searches match only the second.
Conditions Matching(const Database& database, const v1::ReportFilter& filter);
Conditions MatchingWithTrials(const Database& database, const v1::ReportFilter& filter);

struct SummedReport {
  v1::ReportSummary summary;
  v1::CheckReport report;
};
// By the id of its row. Unset if retention has deleted it.
StatusOr<std::optional<SummedReport>> ReportInRow(Database& database, int64_t id);

// Those from the request's page on. It stops at `most`.
StatusOr<int64_t> CountReports(Database& database, const v1::ListReportsRequest& request,
                               int64_t most);

struct SummaryPage {
  std::vector<v1::ReportSummary> summaries;
  std::string next_page_token;
};
StatusOr<SummaryPage> ListSummaries(Database& database, const v1::ListReportsRequest& request);

// The rest read tables that are kept summed up, and heed only the filter's project, branch, op,
// device and times.

void AddTally(const v1::Tally& part, v1::Tally& total);

struct Period {
  int64_t start = 0;
  v1::Tally tally;
};
// `span` is kHourMicros or kDayMicros, and `since` is rounded down to it. Oldest first.
StatusOr<std::vector<Period>> TallyByTime(Database& database, const v1::ReportFilter& filter,
                                          int64_t span);
// Those with the most failures and errors first.
StatusOr<std::vector<v1::Run::Group>> TallyByOpAndDevice(Database& database,
                                                         const v1::ReportFilter& filter,
                                                         int64_t span);

struct RunLine {
  std::string run_id;
  std::string project;
  std::string branch;
  std::vector<std::string> builds;  // As in Run.
  int64_t started = 0;
  v1::Tally tally;
};
struct RunPage {
  std::vector<RunLine> runs;
  std::string next_page_token;
};
// The runs that went on in the filter's time and have a check of its op and device, counted whole;
// also by its run_id, by any build that its checks name, and by the verdict of the whole run. Those
// that started last come first.
StatusOr<RunPage> RecentRuns(Database& database, const v1::ReportFilter& filter, int64_t size,
                             const std::string& token);

// The projects, branches, ops and devices of recent checks, by the name of the field.
using Suggestions = std::map<std::string, std::set<std::string>>;
StatusOr<Suggestions> RecentNames(Database& database);

}  // namespace precision
