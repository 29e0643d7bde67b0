#include <algorithm>

#include "server/core/base/numbers.h"
#include "server/core/report/presentation.h"
#include "server/service/drift/flaky.h"
#include "server/service/web/filters.h"
#include "server/service/web/nothing_found.h"
#include "server/service/web/views.h"

namespace precision {
namespace {

constexpr int kCasesAPage = 50;

Html CaseLink(const v1::Flaky& flaky) {
  v1::Series of = flaky.series();
  of.clear_output();
  return Link("reports", CaseQuery(of), OrUnnamed(SeriesLine(of)));
}

Html FailedBuildLink(const v1::Flaky& flaky) {
  return BuildLink(flaky.series().project(), flaky.series().branch(), flaky.build());
}

Html ReportLinks(const v1::Flaky& flaky) {
  Html links;
  for (const auto& [id, word] :
       {std::pair(flaky.failed_report_id(), "failure"), {flaky.passed_report_id(), "pass"}}) {
    if (!id.empty()) links.Add("{}{}", links.empty() ? "" : ", ", ReportLink(id, word));
  }
  return links;
}

// A failure is taller as well as red, for those who cannot tell the colours apart.
Html BuildsFigure(const v1::Flaky& flaky) {
  Html marks;
  for (const bool passed : flaky.passed_builds())
    marks.Add(R"(<i class="{}"></i>)", passed ? "good" : "bad");
  return Html(R"(<span class="turns" role="img" title="{0}" aria-label="{0}">{1}</span>)",
              fmt::format("{} of {} failed", std::ranges::count(flaky.passed_builds(), false),
                          Counted(flaky.passed_builds_size(), "build")),
              marks);
}

Html TurningTable(const v1::ListFlakyResponse& page) {
  HtmlTable table({"Failed (UTC)", "Case", "Build", "Builds, oldest first", ">Turns", "Reports"});
  for (const v1::Flaky& flaky : page.flaky()) {
    table.AddRow(Time(flaky.time().seconds()), CaseLink(flaky), FailedBuildLink(flaky),
                 BuildsFigure(flaky), flaky.turn_count(), ReportLinks(flaky));
  }
  return table.Finish(
      "None. A farm that runs each build once has its flaky cases here, as they go from pass to "
      "fail and back.");
}

}  // namespace

StatusOr<v1::ListFlakyResponse> FlakyCases(const Visit& visit, const Query& query, int most) {
  ASSIGN_OR_RETURN(const v1::ReportFilter times, ReportFilterOf(query));
  v1::ListFlakyRequest request;
  *request.mutable_filter() = SeriesFilterOf(query);
  if (times.has_since()) *request.mutable_since() = times.since();
  if (times.has_until()) *request.mutable_until() = times.until();
  request.set_by_case(true);
  request.set_turning(!Param(query, "turning").empty());
  request.set_page_size(most);
  request.set_page_token(Param(query, "page"));
  return visit.history.Read(ListFlaky, request);
}

Html FlakyTable(const v1::ListFlakyResponse& page) {
  HtmlTable table({"Failed (UTC)", "Case", "Build", ">Failed runs", ">Flaky builds", "Reports"});
  for (const v1::Flaky& flaky : page.flaky()) {
    table.AddRow(Time(flaky.time().seconds()), CaseLink(flaky), FailedBuildLink(flaky),
                 fmt::format("{} of {}", flaky.failures(), flaky.runs()), flaky.build_count(),
                 ReportLinks(flaky));
  }
  return table.Finish("None. A case is flaky if it both passed and failed at one build.");
}

// Both lists start on the first page. A later page, and turning=1, show only their own list.
StatusOr<View> FlakyView(const Visit& visit, const Query& query) {
  const bool only_turning = !Param(query, "turning").empty();
  const bool only_flaky = !only_turning && !Param(query, "page").empty();
  const Query of_flaky = only_turning ? With(query, {{"turning", ""}}) : query;
  const Query of_turning = only_turning ? query : With(query, {{"turning", "1"}});
  ASSIGN_OR_RETURN(const auto flaky, FlakyCases(visit, of_flaky, kCasesAPage));
  ASSIGN_OR_RETURN(const auto turning, FlakyCases(visit, of_turning, kCasesAPage));
  if (flaky.total_count() + turning.total_count() == 0) {
    ASSIGN_OR_RETURN(const Html why, WhyNothingMatches(visit, query));
    if (!why.empty()) return View{"Flaky cases", why};
  }
  Html body = CountsCard(
      Count("Flaky at one build", flaky.total_count(), Url("flaky", With(of_flaky, {}))) +=
      Count("Turning between builds", turning.total_count(), Url("flaky", With(of_turning, {}))));
  if (!only_turning) {
    body += Card(Counted(flaky.total_count(), "flaky case") + ", latest first",
                 FlakyTable(flaky) += NextPage("flaky", of_flaky, flaky.next_page_token()));
  }
  if (!only_flaky) {
    body += Card(Counted(turning.total_count(), "case") +
                     " turning between pass and fail from build to build",
                 TurningTable(turning) += NextPage("flaky", of_turning, turning.next_page_token()));
  }
  return View{"Flaky cases", body};
}

}  // namespace precision
