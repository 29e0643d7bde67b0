#include <algorithm>
#include <string>
#include <vector>

#include "server/core/base/text.h"
#include "server/core/report/pictures.h"
#include "server/core/report/report_page.h"
#include "server/service/goldens/caller_goldens.h"
#include "server/service/records/reports.h"
#include "server/service/web/filters.h"
#include "server/service/web/views.h"

namespace precision {
namespace {

template <typename Repeated>
auto ToVector(const Repeated& repeated) {
  return std::vector(repeated.begin(), repeated.end());
}

constexpr int64_t kMaxCounted = 100'000;
constexpr int64_t kRunsAPage = 50;

StatusOr<std::string> CountText(const CallerHistory& history, v1::ListReportsRequest request,
                                const SummaryPage& page) {
  // The first page has searched the newer reports already.
  const bool first = request.page_token().empty();
  int64_t count = first ? std::ssize(page.summaries) : 0;
  if (!first || !page.next_page_token.empty()) {
    request.set_page_token(first ? page.next_page_token : "");
    ASSIGN_OR_RETURN(const int64_t rest, history.Read(CountReports, request, kMaxCounted + 1));
    count += rest;
  }
  return count > kMaxCounted ? fmt::format("Over {} reports", kMaxCounted)
                             : fmt::format("{} report{}", count, count == 1 ? "" : "s");
}

}  // namespace

StatusOr<View> ReportsView(const Visit& visit, const Query& query) {
  const CallerHistory& history = visit.history;
  v1::ListReportsRequest request;
  ASSIGN_OR_RETURN(*request.mutable_filter(), ReportFilterOf(query));
  request.set_page_token(Param(query, "page"));
  ASSIGN_OR_RETURN(const SummaryPage page, history.Read(ListSummaries, request));
  Html list = SummariesTable(
      page.summaries, "No report matches. A project, branch, op or device must match in full.");
  list += NextPage("reports", query, page.next_page_token);
  ASSIGN_OR_RETURN(const std::string count, CountText(history, request, page));
  return View{"Reports", Card(count + ", newest first", list)};
}

StatusOr<View> ReportView(const Visit& visit, const Query& query) {
  const CallerHistory& history = visit.history;
  v1::GetReportRequest request;
  request.set_report_id(Param(query, "id"));
  ASSIGN_OR_RETURN(const v1::CheckReport report, history.Read(GetReport, request));
  const v1::Subject& subject = report.subject();
  const Query same_case = CaseQuery(subject);
  Html links = Link("reports", same_case, "Other reports of this case");
  if (!subject.build().empty())
    links.Add(" &middot; {}", Link("series", same_case, "Its error by build"));
  if (!subject.run_id().empty())
    links.Add(" &middot; {}", Link("run",
                                   {{"id", subject.run_id()},
                                    {"project", same_case.at("project")},
                                    {"branch", same_case.at("branch")}},
                                   "Its run"));
  if (const auto kept = history.Read(GetKeptTensors, request); kept.ok()) {
    const char* const what = kept->request().input_files().empty() ? "tensors"
                             : kept->request().outputs().empty()   ? "input files"
                                                                   : "tensors and input files";
    if (std::ranges::all_of(DigestsOf(kept->request()), visit.is_stored)) {
      links.Add(" &middot; Its {} were kept: <code>precision fetch {} {}</code>", what,
                report.report_id(), visit.server_flags);
    } else {
      links.Add(" &middot; Its {} are no longer in the store.", what);
    }
  }
  return View{"Report", Html("<p>{}</p>{}", links, ReportArticle(report))};
}

StatusOr<View> RunsView(const Visit& visit, const Query& query) {
  const CallerHistory& history = visit.history;
  ASSIGN_OR_RETURN(const v1::ReportFilter filter, ReportFilterOf(query));
  ASSIGN_OR_RETURN(const RunPage page,
                   history.Read(RecentRuns, filter, kRunsAPage, Param(query, "page")));
  return View{"Runs", Card("Runs, latest first",
                           RunsTable(page.runs) += NextPage("runs", query, page.next_page_token))};
}

StatusOr<View> RunView(const Visit& visit, const Query& query) {
  const CallerHistory& history = visit.history;
  v1::GetRunRequest request;
  request.set_run_id(Param(query, "id"));
  const Query of_run = Exactly({{"run", request.run_id()},
                                {"project", Param(query, "project")},
                                {"branch", Param(query, "branch")}});
  const v1::SeriesFilter scope = SeriesFilterOf(of_run);
  if (!Param(query, "project").empty()) request.set_project(scope.project());
  if (!Param(query, "branch").empty()) request.set_branch(scope.branch());
  ASSIGN_OR_RETURN(const v1::Run run, history.Read(GetWholeRun, request));
  Html body("<h1>{} Run {}</h1><p>{} to {} UTC &middot; {} &middot; {}</p>{}", Badge(run.verdict()),
            run.run_id(), Time(run.start_time().seconds()), Time(run.end_time().seconds()),
            Link("reports", of_run, "All its reports"),
            Link("compare", {{"head", "run=" + run.run_id()}, {"project", scope.project()}},
                 "Compare it"),
            Facts({{"Project", scope.project()},
                   {"Branch", scope.branch()},
                   {run.builds_size() > 1 ? "Builds" : "Build", Join(ToVector(run.builds()))}}));
  body += Totals(run.tally(), of_run);
  Html failures = SummariesTable(ToVector(run.failures()), "None.");
  if (const int64_t all = run.tally().failures() + run.tally().errors();
      all - run.tally().expected() > run.failures_size()) {
    failures =
        Html("<p>These are the latest {} of {}.</p>{}", run.failures_size(),
             Link("reports", With(of_run, {{"verdict", "not-passed"}}), fmt::format("all {}", all)),
             failures);
  }
  body += Card(run.tally().expected() > 0 ? "Failures and errors that were not expected"
                                          : "Failures and errors",
               failures);
  body += Card("Pass rate by op and device", OpByDeviceTable(ToVector(run.groups()), of_run));
  body += Card("Passes nearest their tolerance",
               SummariesTable(ToVector(run.nearest()), "None used any of it."));
  return View{"Run " + run.run_id(), body};
}

}  // namespace precision
