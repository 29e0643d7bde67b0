#include <algorithm>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "server/core/base/numbers.h"
#include "server/core/report/presentation.h"
#include "server/service/history/regressions.h"
#include "server/service/history/reports.h"
#include "server/service/web/filters.h"
#include "server/service/web/views.h"

namespace precision {
namespace {

constexpr int64_t kDefaultDays = 14;
constexpr int kListed = 10;
// What a page may spend on series that the background has yet to analyse.
constexpr absl::Duration kRefreshBudget = absl::Milliseconds(40);

v1::Tally Sum(const std::vector<Period>& periods) {
  v1::Tally sum;
  for (const Period& period : periods) AddTally(period.tally, sum);
  return sum;
}

// Periods with no checks get a place too, so that the axis is time.
Html PassRateChart(const std::vector<Period>& periods, int64_t span, const Query& scope) {
  Chart chart{.title = "Pass rate", .percent = true};
  const auto label = [&](int64_t start) {
    const std::string time = TimeText(start / 1'000'000);
    return span == kDayMicros ? time.substr(0, 10) : time.substr(5, 11);
  };
  int64_t next = periods.empty() ? 0 : periods[0].start;
  for (const auto& [start, tally] : periods) {
    for (; next < start; next += span) chart.points.push_back({label(next), std::nullopt});
    chart.points.push_back(
        {.label = label(start),
         .value = static_cast<double>(tally.passes()) / static_cast<double>(Total(tally)),
         .detail = fmt::format("of {} checks", Total(tally)),
         .link = Url("reports", With(scope, {{"since", AddressTime(start)},
                                             {"until", AddressTime(start + span)}})),
         .bad = tally.passes() < Total(tally)});
    next += span;
  }
  return chart.Render();
}

Html Regressions(const std::vector<DriftGroup>& groups, const Query& scope) {
  constexpr size_t kMaxListed = 50;
  HtmlTable table({"Regression", ">Last good", ">First bad", "Largest rise"});
  for (const auto& [regression, drifts] :
       std::span(groups).first(std::min(groups.size(), kMaxListed))) {
    const auto build = [&regression = regression](const std::string& name) {
      return BuildLink(regression.project(), regression.branch(), name);
    };
    table.AddRow(
        Link("regression", With(scope, {{"id", regression.regression_id()}, {"since", ""}}),
             RegressionLine(regression)),
        build(regression.last_good_build()), build(regression.first_bad_build()),
        Html(R"(<b class="bad">{}</b> in {})", RiseText(drifts[0]),
             Link("series", {{"id", drifts[0].series_id()}}, SeriesLine(drifts[0]))));
  }
  Html html = table.Finish("None. Drift is looked for in checks that name their build.");
  if (groups.size() <= kMaxListed) return html;
  return html.Add(
      "<small>These are the widest {} of {}; filter, or run <code>precision drift</code>, to see "
      "the others.</small>",
      kMaxListed, groups.size());
}

StatusOr<Html> FlakyCases(const History::Reader& history, const v1::SeriesFilter& filter) {
  v1::ListFlakyRequest request;
  *request.mutable_filter() = filter;
  request.set_page_size(kListed);
  ASSIGN_OR_RETURN(const v1::ListFlakyResponse page, history.Read(ListFlaky, request));
  if (page.flaky().empty()) return Html();
  HtmlTable table({"Series", "Build", ">Runs", ">Failures"});
  for (const v1::Flaky& flaky : page.flaky()) {
    const v1::Series& series = flaky.series();
    table.AddRow(Link("series", {{"id", series.series_id()}}, SeriesLine(series)),
                 BuildLink(series.project(), series.branch(), flaky.build()), flaky.runs(),
                 flaky.failures());
  }
  Html html = table.Finish();
  if (!page.next_page_token().empty())
    html.Add("<small>These are the latest; <code>precision flaky</code> lists them all.</small>");
  return Card("Flaky: both passed and failed at one build", html);
}

Html DaysChoice(int64_t days) {
  std::vector<std::pair<std::string, std::string>> choices;
  for (const int64_t count : std::set<int64_t>{1, 2, 7, kDefaultDays, 30, 90, 365, days}) {
    choices.emplace_back(std::to_string(count), fmt::format("last {}", count));
  }
  return Choice("days", std::to_string(days), choices);
}

StatusOr<Html> Failures(const History::Reader& history, const v1::ReportFilter& filter,
                        const v1::Tally& total, const Query& scope) {
  v1::ListReportsRequest request;
  *request.mutable_filter() = filter;
  request.mutable_filter()->add_verdicts(v1::VERDICT_FAIL);
  request.mutable_filter()->add_verdicts(v1::VERDICT_ERROR);
  // Asking for no more than there are ends the search at the last of them.
  const int64_t count = total.failures() + total.errors();
  request.set_page_size(std::min<int64_t>(kListed, count));
  if (count == 0) return SummariesTable({}, "None.");
  ASSIGN_OR_RETURN(const SummaryPage page, history.Read(ListSummaries, request));
  return SummariesTable(page.summaries, "None.")
      .Add("<p>{}</p>", Link("reports", With(scope, {{"verdict", "not-passed"}}),
                             fmt::format("All {} failures and errors", count)));
}

}  // namespace

StatusOr<View> OverviewView(const History::Reader& history, const Query& query) {
  const std::string days =
      Param(query, "days").empty() ? std::to_string(kDefaultDays) : Param(query, "days");
  ASSIGN_OR_RETURN(const Window window, WindowOf(days));
  // What every link from here keeps.
  Query scope = {{"since", AddressTime(window.since)}};
  for (const char* const name : {"project", "branch", "op", "device"})
    scope[name] = Trim(Param(query, name));
  ASSIGN_OR_RETURN(const v1::ReportFilter filter, ReportFilterOf(scope));

  int64_t span = window.span;
  ASSIGN_OR_RETURN(std::vector<Period> periods, history.Read(TallyByTime, filter, span));
  ASSIGN_OR_RETURN(const auto groups, history.Read(TallyByOpAndDevice, filter, span));
  const v1::Tally total = Sum(periods);
  if (span == kDayMicros && !periods.empty() &&
      periods.back().start - periods[0].start < 2 * kDayMicros) {
    span = kHourMicros;
    ASSIGN_OR_RETURN(periods, history.Read(TallyByTime, filter, span));
  }
  const v1::SeriesFilter series = SeriesFilterOf(scope);
  // A database that is full can still be read.
  history.RefreshDrifts(series, absl::Now() + kRefreshBudget).IgnoreError();
  ASSIGN_OR_RETURN(const std::vector<DriftGroup> regressions,
                   history.Read(FindRegressions, series));

  View view{"Overview", {}};
  ASSIGN_OR_RETURN(view.body, FilterForm(history, query, {}, DaysChoice(*ParseInteger(days))));
  if (periods.empty() && regressions.empty()) {
    view.body += Card(
        "No checks here yet",
        Html("<p>No report in the last {} days matches. Widen the filters, or submit a "
             "check:</p><p><code>"
             "precision check ACTUAL GOLDEN --server HOST:PORT --op matmul --build REV</code></p>",
             days));
    return view;
  }
  ASSIGN_OR_RETURN(const auto runs, history.Read(RecentRuns, filter, int64_t{kListed}, int64_t{0}));
  ASSIGN_OR_RETURN(const Html failures, Failures(history, filter, total, scope));
  ASSIGN_OR_RETURN(const Html flaky, FlakyCases(history, series));
  view.body += Totals(total, scope,
                      Html("<div><dt>Open regressions</dt><dd>{}</dd></div>", regressions.size()));
  view.body += Card("Open regressions", Regressions(regressions, scope));
  view.body.Add(R"(<div class="pair">{}{}</div>)",
                Card(span == kDayMicros ? "Pass rate by day" : "Pass rate by hour (UTC)",
                     PassRateChart(periods, span, scope)),
                Card("Pass rate by op and device", OpByDeviceTable(groups, scope)));
  view.body += Card("Recent failures", failures);
  view.body += flaky;
  view.body +=
      Card("Recent runs",
           RunsTable(runs).Add(
               "<p>{}</p>", Link("runs", With(scope, {{"op", ""}, {"device", ""}}), "All runs")));
  return view;
}

}  // namespace precision
