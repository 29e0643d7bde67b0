#include <absl/time/clock.h>

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "server/core/base/numbers.h"
#include "server/core/report/figures.h"
#include "server/core/report/presentation.h"
#include "server/service/history/reports.h"
#include "server/service/web/views.h"

namespace precision {
namespace {

constexpr int64_t kDefaultDays = 14;
constexpr int64_t kMaxDays = 3660;
constexpr int64_t kMaxHourlyDays = 2;
constexpr int kListed = 10;
// What a page may spend on series that the background has yet to analyse.
constexpr absl::Duration kRefreshBudget = absl::Milliseconds(40);

v1::Tally Sum(const std::vector<Period>& periods) {
  v1::Tally sum;
  for (const Period& period : periods) AddTally(period.tally, sum);
  return sum;
}

// Periods with no checks get a place too, so that the axis is time.
Html PassRateChart(const std::vector<Period>& periods, int64_t span) {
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
         .bad = tally.passes() < Total(tally)});
    next += span;
  }
  return chart.Render();
}

Html DriftsTable(const v1::ListDriftsResponse& drifts) {
  HtmlTable table(
      {"Series", "Metric", ">Before", ">Now", ">Rise", "Kind", "Last good", "First bad"});
  for (const v1::Drift& drift : drifts.drifts()) {
    table.AddRow(Link("series", {{"id", drift.series_id()}}, SeriesLine(drift)), drift.metric(),
                 LevelText(drift, drift.before()), LevelText(drift, drift.after()),
                 Html(R"(<b class="bad">{}</b>)", RiseText(drift)), drift.kind(),
                 drift.last_good_build(), drift.first_bad_build());
  }
  Html html = table.Finish("None. Drift is looked for in checks that name their build.");
  if (drifts.next_page_token().empty()) return html;
  return html.Add(
      "<small>These are the largest; filter, or run <code>precision drift</code>, to see "
      "others.</small>");
}

Html RunsTable(const std::vector<RunLine>& runs) {
  HtmlTable table({"Started (UTC)", "Verdict", "Run", "Project", "Branch", "Build", ">Checks",
                   ">Failures", ">Errors"});
  for (const RunLine& run : runs) {
    table.AddRow(
        Time(run.started / 1'000'000),
        Badge(run.tally.passes() == Total(run.tally) ? v1::VERDICT_PASS : v1::VERDICT_FAIL),
        Link("run", {{"id", run.run_id}}, run.run_id), run.project, run.branch, run.build,
        Total(run.tally), run.tally.failures(), run.tally.errors());
  }
  return table.Finish("None. Checks that share a --run-id appear here as one run.");
}

Html DaysChoice(int64_t days) {
  std::vector<std::pair<std::string, std::string>> choices;
  for (const int64_t count : std::set<int64_t>{1, 2, 7, kDefaultDays, 30, 90, 365, days}) {
    choices.emplace_back(std::to_string(count), fmt::format("last {}", count));
  }
  return Choice("days", std::to_string(days), choices);
}

StatusOr<Html> Failures(History& history, const v1::ReportFilter& filter, const v1::Tally& total,
                        const Query& query) {
  v1::ListReportsRequest request;
  *request.mutable_filter() = filter;
  request.mutable_filter()->add_verdicts(v1::VERDICT_FAIL);
  request.mutable_filter()->add_verdicts(v1::VERDICT_ERROR);
  // Asking for no more than there are ends the search at the last of them.
  request.set_page_size(std::min<int64_t>(kListed, total.failures() + total.errors()));
  if (request.page_size() == 0) return SummariesTable({}, "None.");
  ASSIGN_OR_RETURN(const SummaryPage page, history.Read(ListSummaries, request));
  return SummariesTable(page.summaries, "None.")
      .Add("<p>{}</p>", Link("reports", With(query, {{"verdict", "not-passed"}, {"days", ""}}),
                             "All failures and errors"));
}

}  // namespace

StatusOr<View> OverviewView(History& history, const Query& query) {
  const int64_t days =
      Param(query, "days").empty() ? kDefaultDays : ParseInteger(Param(query, "days")).value_or(0);
  if (days < 1 || days > kMaxDays)
    return Invalid("days must be a whole number from 1 to {}", kMaxDays);
  auto filter = FilterOf<v1::ReportFilter>(query);
  int64_t span = days <= kMaxHourlyDays ? kHourMicros : kDayMicros;
  const int64_t now = absl::ToUnixMicros(absl::Now());
  *filter.mutable_since() =
      TimeUtil::MicrosecondsToTimestamp(now - now % span + span - days * kDayMicros);
  ASSIGN_OR_RETURN(std::vector<Period> periods, history.Read(TallyByTime, filter, span));
  ASSIGN_OR_RETURN(const auto groups, history.Read(TallyByOpAndDevice, filter, span));
  const v1::Tally total = Sum(periods);
  if (span == kDayMicros && !periods.empty() &&
      periods.back().start - periods[0].start < kMaxHourlyDays * kDayMicros) {
    span = kHourMicros;
    ASSIGN_OR_RETURN(periods, history.Read(TallyByTime, filter, span));
  }
  v1::ListDriftsRequest wanted;
  *wanted.mutable_filter() = FilterOf<v1::SeriesFilter>(query);
  // A database that is full can still be read.
  history.RefreshDrifts(wanted.filter(), absl::Now() + kRefreshBudget).IgnoreError();
  ASSIGN_OR_RETURN(const v1::ListDriftsResponse drifts, history.Read(ListDrifts, wanted));
  View view{"Overview", FilterForm(query, {}, DaysChoice(days))};
  if (periods.empty() && drifts.drifts().empty()) {
    view.body += Card(
        "No checks here yet",
        Html("<p>No report in the last {} days matches. Widen the filters, or submit a "
             "check:</p><p><code>"
             "precision check ACTUAL GOLDEN --server HOST:PORT --op matmul --build REV</code></p>",
             days));
    return view;
  }
  ASSIGN_OR_RETURN(const auto runs, history.Read(RecentRuns, filter, int64_t{kListed}));
  ASSIGN_OR_RETURN(const Html failures, Failures(history, filter, total, query));
  view.body +=
      Totals(total, {{"Open drifts", fmt::format("{}{}", drifts.drifts_size(),
                                                 drifts.next_page_token().empty() ? "" : "+")}});
  view.body += Card("Open drifts", DriftsTable(drifts));
  view.body.Add(
      R"(<div class="pair">{}{}</div>)",
      Card(span == kDayMicros ? "Pass rate by day" : "Pass rate by hour (UTC)",
           PassRateChart(periods, span)),
      Card("Pass rate by op and device", OpByDeviceTable(groups, With(query, {{"days", ""}}))));
  view.body += Card("Recent failures", failures);
  view.body += Card("Recent runs", RunsTable(runs));
  return view;
}

}  // namespace precision
