// precision history, and its subcommands for one report, one run and the kernels.

#include <algorithm>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "client/cli/commands.h"
#include "client/cli/pages.h"
#include "precision/report.h"
#include "server/core/base/descriptor.h"
#include "server/core/base/escape.h"
#include "server/core/base/numbers.h"
#include "server/core/base/text.h"
#include "server/core/base/times.h"
#include "server/core/check/text_fields.h"
#include "server/core/report/comparison_text.h"
#include "server/core/report/presentation.h"
#include "server/core/report/search_terminal.h"
#include "server/core/report/terminal.h"

namespace precision {
namespace {

Status SetTime(const std::string& text, google::protobuf::Timestamp& out) {
  ASSIGN_OR_RETURN(const absl::Time time, ParseTime(text));
  out.set_seconds(absl::ToUnixSeconds(time));
  out.set_nanos(static_cast<int32_t>(absl::ToTimespec(time).tv_nsec));
  return OkStatus();
}

Status SetFilter(const HistoryQuery& query, v1::ReportFilter& filter) {
  CopyTexts(SubjectOf(query.subject), filter);
  filter.set_request_id(ValidUtf8(query.subject.Get("request-id")));
  for (const std::string& verdict : query.verdicts) {
    filter.add_verdicts(verdict == "pass"   ? v1::VERDICT_PASS
                        : verdict == "fail" ? v1::VERDICT_FAIL
                                            : v1::VERDICT_ERROR);
  }
  if (!query.since.empty())
    RETURN_IF_ERROR(Within("--since", SetTime(query.since, *filter.mutable_since())));
  if (!query.until.empty())
    RETURN_IF_ERROR(Within("--until", SetTime(query.until, *filter.mutable_until())));
  return OkStatus();
}

TextTable ReportsTable() {
  return TextTable({"", "time (UTC)", "report", "check", "build", "summary"});
}

// For a CheckReport or a ReportSummary.
template <typename Report>
void AddReport(const Report& report, const std::string& message, TextTable& table) {
  table.AddRow({VerdictWord(report.verdict()), TimeText(report.create_time().seconds()),
                report.report_id(), SubjectLine(report.subject()), report.subject().build(),
                (report.expected() ? "expected: " : "") + message},
               report.verdict());
}

void PrintSummaries(std::string_view heading,
                    const google::protobuf::RepeatedPtrField<v1::ReportSummary>& summaries) {
  if (summaries.empty()) return;
  TextTable table = ReportsTable();
  for (const v1::ReportSummary& summary : summaries) AddReport(summary, summary.message(), table);
  Print(fmt::format("\n{}\n{}", heading, table.Render("  ", UseColour())));
}

// A line for a report that is a trial of a search.
std::string SearchOfTrial(const Client& client, const v1::CheckReport& trial) {
  const v1::Subject& subject = trial.subject();
  if (subject.search_id().empty()) return "";
  v1::ListReportsRequest request;
  v1::ReportFilter& filter = *request.mutable_filter();
  filter.set_request_id(subject.search_id());
  filter.set_project(subject.project());
  if (subject.project().empty()) filter.add_unnamed("project");
  // The trial is worth showing even if its search cannot be read.
  const v1::ListReportsResponse page =
      client.ListReports(request).value_or(v1::ListReportsResponse());
  const auto search = std::ranges::find_if(page.reports(), &v1::CheckReport::has_search);
  return Printable(fmt::format(
             "This is a trial of the search {}{}", subject.search_id(),
             search == page.reports().end() ? "" : ", whose report is " + search->report_id())) +
         "\n";
}

}  // namespace

Status ListReportsCommand(const Client& client, const HistoryQuery& query) {
  v1::ListReportsRequest request;
  RETURN_IF_ERROR(SetFilter(query, *request.mutable_filter()));
  std::vector<std::string> items;
  TextTable table = ReportsTable();
  const int64_t limit = query.limit == 0 ? INT32_MAX : query.limit;
  int64_t count = 0;
  do {
    request.set_page_size(std::min<int64_t>(limit - count, INT32_MAX));
    ASSIGN_OR_RETURN(const v1::ListReportsResponse page, client.ListReports(request));
    for (const v1::CheckReport& report : page.reports()) {
      if (query.json) items.push_back(ToJson(report));
      AddReport(report, ReportLine(report), table);
    }
    count += page.reports_size();
    request.set_page_token(page.next_page_token());
  } while (count < limit && !request.page_token().empty());
  if (query.json) {
    Print(JsonList("reports", items));
  } else {
    Print(count == 0 ? "No report matches.\n" : table.Render("", UseColour()));
    if (!request.page_token().empty()) Print("There are older ones; raise --limit to see them.\n");
  }
  return OkStatus();
}

Status ShowReportCommand(const Client& client, const HistoryQuery& query) {
  v1::GetReportRequest request;
  request.set_report_id(ValidUtf8(query.id));
  ASSIGN_OR_RETURN(const v1::CheckReport report, client.GetReport(request));
  Print(query.json ? ToJson(report)
                   : ReportText(report, UseColour()) + SearchOfTrial(client, report));
  return query.html.empty() ? OkStatus() : WriteWholeFile(query.html, ReportHtml(report));
}

StatusOr<bool> CompareCommand(const Client& client, const HistoryQuery& query) {
  v1::CompareRequest request;
  ASSIGN_OR_RETURN(*request.mutable_base(), ParseSide(ValidUtf8(query.base)));
  ASSIGN_OR_RETURN(*request.mutable_head(), ParseSide(ValidUtf8(query.head)));
  RETURN_IF_ERROR(SetFilter(query, *request.mutable_filter()));
  request.set_allow_missing(query.allow_missing);
  request.set_min_ratio(query.min_ratio);
  for (const std::string& pattern : query.skip) request.add_skip(ValidUtf8(pattern));
  ASSIGN_OR_RETURN(const v1::Comparison comparison, client.Compare(request));
  if (query.json) {
    // proto3 JSON leaves an empty list out, and a gate's script should not have to care.
    nlohmann::ordered_json json = nlohmann::ordered_json::parse(ToJson(comparison));
    for (const ChangeList& list : ChangeLists(comparison)) {
      json.emplace(list.name, nlohmann::ordered_json::array());
      for (auto& change : json[list.name]) {
        for (const char* const field : {"op", "case_name"}) change.emplace(field, "");
      }
    }
    Print(json.dump(1) + "\n");
  } else {
    Print(query.markdown ? ComparisonMarkdown(comparison)
                         : ComparisonText(comparison, UseColour()));
  }
  return comparison.verdict() == v1::VERDICT_PASS;
}

Status KernelsCommand(const Client& client, const HistoryQuery& query) {
  v1::ListKernelsRequest request;
  for (const std::string& state : query.states) {
    request.add_states(state == "passed"    ? v1::Kernel::STATE_PASSED
                       : state == "failing" ? v1::Kernel::STATE_FAILING
                                            : v1::Kernel::STATE_INCONCLUSIVE);
  }
  std::vector<std::string> items;
  int64_t total = 0;
  std::string counts;
  const auto take = [&](const v1::ListKernelsResponse& page) {
    for (const v1::Kernel& kernel : page.kernels())
      items.push_back(query.json ? ToJson(kernel) : KernelText(kernel, UseColour()) + "\n");
    total = page.failing_count() + page.inconclusive_count() + page.passed_count();
    counts = fmt::format("{}: {} failing, {} inconclusive, {} passed\n", Counted(total, "kernel"),
                         page.failing_count(), page.inconclusive_count(), page.passed_count());
  };
  RETURN_IF_ERROR(ForEachPage(client, &Client::ListKernels, query, take, request));
  Print(query.json ? JsonList("kernels", items)
        : total == 0
            ? "No kernel matches. One is listed once a search of it is sent to the server.\n"
            : Join(items, "") + counts);
  return OkStatus();
}

Status ShowRunCommand(const Client& client, const HistoryQuery& query) {
  v1::GetRunRequest request;
  request.set_run_id(ValidUtf8(query.id));
  ASSIGN_OR_RETURN(const v1::Run run, client.GetRun(request));
  if (query.json) {
    Print(ToJson(run));
    return OkStatus();
  }
  Print(fmt::format("{} run {}: {} passed, {} failed, {} had bad input{}{}; {} to {} UTC\n",
                    PaintedVerdict(run.verdict(), UseColour()), Printable(run.run_id()),
                    run.tally().passes(), run.tally().failures(), run.tally().errors(),
                    run.tally().errors() > 0 ? " or no conclusion" : "",
                    run.tally().expected() > 0
                        ? fmt::format(", of which {} expected", run.tally().expected())
                        : "",
                    TimeText(run.start_time().seconds()), TimeText(run.end_time().seconds())));
  if (run.builds_size() > 1)
    Print(Printable("  It spans the builds " +
                    Join(std::vector(run.builds().begin(), run.builds().end()))) +
          "\n");
  TextTable table({"op", "device", "passes", "failures", "errors"});
  for (const v1::Run::Group& group : run.groups()) {
    const v1::Tally& tally = group.tally();
    table.AddRow({group.op(), group.device(), std::to_string(tally.passes()),
                  std::to_string(tally.failures()), std::to_string(tally.errors())});
  }
  Print(table.Render("  "));
  PrintSummaries("Failures and errors", run.failures());
  PrintSummaries("Passes nearest their tolerance", run.nearest());
  return OkStatus();
}

}  // namespace precision
