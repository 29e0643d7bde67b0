#include <string>
#include <vector>

#include "server/core/report/figures.h"
#include "server/core/report/presentation.h"
#include "server/core/report/report_page.h"
#include "server/service/history/reports.h"
#include "server/service/web/views.h"

namespace precision {
namespace {

template <typename Repeated>
auto ToVector(const Repeated& repeated) {
  return std::vector(repeated.begin(), repeated.end());
}

Status SetVerdicts(const std::string& choice, v1::ReportFilter& filter) {
  if (choice == "pass") filter.add_verdicts(v1::VERDICT_PASS);
  if (choice == "fail" || choice == "not-passed") filter.add_verdicts(v1::VERDICT_FAIL);
  if (choice == "error" || choice == "not-passed") filter.add_verdicts(v1::VERDICT_ERROR);
  if (choice.empty() || !filter.verdicts().empty()) return OkStatus();
  return Invalid("verdict must be pass, fail, error or not-passed");
}

}  // namespace

StatusOr<View> ReportsView(History& history, const Query& query) {
  v1::ListReportsRequest request;
  v1::ReportFilter& filter = *request.mutable_filter() = FilterOf<v1::ReportFilter>(query);
  filter.set_case_name(Param(query, "case"));
  filter.set_build(Param(query, "build"));
  filter.set_run_id(Param(query, "run"));
  RETURN_IF_ERROR(SetVerdicts(Param(query, "verdict"), filter));
  request.set_page_token(Param(query, "page"));
  ASSIGN_OR_RETURN(const SummaryPage page, history.Read(ListSummaries, request));
  const Html verdicts = Choice("verdict", Param(query, "verdict"),
                               {{"", "any"},
                                {"pass", "pass"},
                                {"fail", "fail"},
                                {"error", "error"},
                                {"not-passed", "not passed"}});
  Html list = SummariesTable(page.summaries, "No report matches. Each filter must match in full.");
  list += NextPage("reports", query, page.next_page_token);
  return View{"Reports", FilterForm(query, {"case", "build", "run"}, verdicts) +=
                         Card("Reports, newest first", list)};
}

StatusOr<View> ReportView(History& history, const Query& query) {
  v1::GetReportRequest request;
  request.set_report_id(Param(query, "id"));
  ASSIGN_OR_RETURN(const v1::CheckReport report, history.Read(GetReport, request));
  const v1::Subject& subject = report.subject();
  const Query same_case = {{"project", subject.project()},
                           {"branch", subject.branch()},
                           {"op", subject.op()},
                           {"device", subject.device()},
                           {"case", subject.case_name()}};
  Html links = Link("reports", same_case, "Other reports of this case");
  if (!subject.build().empty())
    links.Add(" &middot; {}", Link("series", same_case, "Its error by build"));
  if (!subject.run_id().empty())
    links.Add(" &middot; {}", Link("run", {{"id", subject.run_id()}}, "Its run"));
  return View{"Report", Html("<p>{}</p>{}", links, ReportArticle(report))};
}

StatusOr<View> RunView(History& history, const Query& query) {
  v1::GetRunRequest request;
  request.set_run_id(Param(query, "id"));
  ASSIGN_OR_RETURN(const v1::Run run, history.Read(GetRun, request));
  const Query of_run = {{"run", run.run_id()}};
  Html body("<h1>{} Run {}</h1><p>{} to {} UTC &middot; {}</p>", Badge(run.verdict()), run.run_id(),
            Time(run.start_time().seconds()), Time(run.end_time().seconds()),
            Link("reports", of_run, "All its reports"));
  body += Totals(run.tally());
  body += Card("Failures and errors", SummariesTable(ToVector(run.failures()), "None."));
  body += Card("Pass rate by op and device", OpByDeviceTable(ToVector(run.groups()), of_run));
  body += Card("Passes nearest their tolerance",
               SummariesTable(ToVector(run.nearest()), "None used any of it."));
  return View{"Run " + run.run_id(), body};
}

}  // namespace precision
