
#include "server/core/report/presentation.h"
#include "server/service/drift/flaky.h"
#include "server/service/web/filters.h"
#include "server/service/web/views.h"

namespace precision {

StatusOr<v1::ListFlakyResponse> FlakyCases(const Visit& visit, const Query& query, int most) {
  ASSIGN_OR_RETURN(const v1::ReportFilter times, ReportFilterOf(query));
  v1::ListFlakyRequest request;
  *request.mutable_filter() = SeriesFilterOf(query);
  if (times.has_since()) *request.mutable_since() = times.since();
  if (times.has_until()) *request.mutable_until() = times.until();
  request.set_by_case(true);
  request.set_page_size(most);
  request.set_page_token(Param(query, "page"));
  return visit.history.Read(ListFlaky, request);
}

Html FlakyTable(const v1::ListFlakyResponse& page) {
  HtmlTable table({"Failed (UTC)", "Case", "Build", ">Failed runs", ">Flaky builds", "Reports"});
  for (const v1::Flaky& flaky : page.flaky()) {
    v1::Series of = flaky.series();
    of.clear_output();
    Html reports;
    for (const auto& [id, word] :
         {std::pair(flaky.failed_report_id(), "failure"), {flaky.passed_report_id(), "pass"}}) {
      if (!id.empty())
        reports.Add("{}{}", reports.empty() ? "" : ", ", Link("report", {{"id", id}}, word));
    }
    table.AddRow(
        Time(flaky.time().seconds()), Link("reports", CaseQuery(of), OrUnnamed(SeriesLine(of))),
        BuildLink(of.project(), of.branch(), flaky.build()),
        fmt::format("{} of {}", flaky.failures(), flaky.runs()), flaky.build_count(), reports);
  }
  return table.Finish("None. A case is flaky if it both passed and failed at one build.");
}

StatusOr<View> FlakyView(const Visit& visit, const Query& query) {
  constexpr int kCasesAPage = 50;
  ASSIGN_OR_RETURN(const v1::ListFlakyResponse page, FlakyCases(visit, query, kCasesAPage));
  return View{"Flaky cases",
              Card(fmt::format("{} flaky case{}, latest first", page.total_count(),
                               page.total_count() == 1 ? "" : "s"),
                   FlakyTable(page) += NextPage("flaky", query, page.next_page_token()))};
}

}  // namespace precision
