#include <algorithm>
#include <string>
#include <vector>

#include "server/core/base/numbers.h"
#include "server/core/base/text.h"
#include "server/core/report/pictures.h"
#include "server/core/report/presentation.h"
#include "server/core/report/report_page.h"
#include "server/core/report/search_text.h"
#include "server/service/goldens/caller_goldens.h"
#include "server/service/records/reports.h"
#include "server/service/web/filters.h"
#include "server/service/web/nothing_found.h"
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
                             : Counted(count, "report");
}

// Nothing unless the check is a trial of a search.
StatusOr<Html> TrialNotice(const CallerHistory& history, const v1::Subject& subject) {
  if (subject.search_id().empty()) return Html();
  v1::ListReportsRequest request;
  ASSIGN_OR_RETURN(*request.mutable_filter(),
                   ReportFilterOf(Exactly({{"project", OrUnnamed(subject.project())}})));
  request.mutable_filter()->set_request_id(subject.search_id());
  ASSIGN_OR_RETURN(const v1::ListReportsResponse page, history.Read(ListReports, request));
  const auto search = std::ranges::find_if(page.reports(), &v1::CheckReport::has_search);
  return Html(
      R"(<p class="card">This is {} trial of {}. Lists and counts have the search in its place.</p>)",
      subject.found_by_search() ? "a failing" : "the ordinary",
      search == page.reports().end() ? Html("a search whose report is not in the history")
                                     : Html("{} ({})", ReportLink(search->report_id(), "a search"),
                                            OutcomeWord(search->search().outcome())));
}

}  // namespace

StatusOr<View> ReportsView(const Visit& visit, const Query& query) {
  const CallerHistory& history = visit.history;
  v1::ListReportsRequest request;
  ASSIGN_OR_RETURN(*request.mutable_filter(), ReportFilterOf(query));
  request.set_page_token(Param(query, "page"));
  ASSIGN_OR_RETURN(const SummaryPage page, history.Read(ListSummaries, request));
  if (page.summaries.empty()) {
    ASSIGN_OR_RETURN(const Html why, WhyNothingMatches(visit, query));
    if (!why.empty()) return View{"Reports", why};
  }
  Html list = SummariesTable(page.summaries, "No report matches.");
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
  if (report.has_search() || !subject.search_id().empty())
    links.Add(" &middot; {}", Link("kernels", same_case, "Its kernel now"));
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
  ASSIGN_OR_RETURN(const Html trial, TrialNotice(history, subject));
  return View{report.has_search() ? "Search" : "Report",
              Html("<p>{}</p>{}{}", links, trial, ReportArticle(report, "output", ReportLink))};
}

StatusOr<View> RunsView(const Visit& visit, const Query& query) {
  const CallerHistory& history = visit.history;
  ASSIGN_OR_RETURN(const v1::ReportFilter filter, ReportFilterOf(query));
  if (Param(query, "verdict") == "error")
    return Invalid("a run's verdict is pass or fail, and a check with an error fails it");
  ASSIGN_OR_RETURN(const RunPage page,
                   history.Read(RecentRuns, filter, kRunsAPage, Param(query, "page")));
  if (page.runs.empty()) {
    ASSIGN_OR_RETURN(const Html why, WhyNothingMatches(visit, query));
    if (!why.empty()) return View{"Runs", why};
  }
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
  // As a filter, the branch would hold for the base too.
  v1::Side head;
  head.set_run_id(run.run_id());
  head.set_branch(scope.branch());
  Html body(
      "<h1>{} Run {}</h1><p>{} to {} UTC &middot; {} &middot; {}</p>{}", Badge(run.verdict()),
      run.run_id(), Time(run.start_time().seconds()), Time(run.end_time().seconds()),
      Link("reports", of_run, "All its reports"),
      Link("compare", Exactly({{"head", SideText(head)}, {"project", Param(query, "project")}}),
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
