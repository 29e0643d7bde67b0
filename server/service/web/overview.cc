#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "absl/time/clock.h"
#include "server/core/report/presentation.h"
#include "server/service/drift/regressions.h"
#include "server/service/records/reports.h"
#include "server/service/web/filters.h"
#include "server/service/web/views.h"

namespace precision {
namespace {

constexpr int kListed = 10;
// What a page may spend on series that the background has yet to analyse.
constexpr absl::Duration kRefreshBudget = absl::Milliseconds(40);

v1::Tally Sum(const std::vector<Period>& periods) {
  v1::Tally sum;
  for (const Period& period : periods) AddTally(period.tally, sum);
  return sum;
}

// Periods with no checks get a place too, so that the axis is time.
Html PassRateChart(const std::vector<Period>& periods, int64_t span, const v1::ReportFilter& filter,
                   const Query& scope) {
  const int64_t until = filter.has_until() ? ToMicros(filter.until()) : INT64_MAX;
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
         .detail = fmt::format("of {} checks; {} did not pass", Total(tally),
                               Total(tally) - tally.passes()),
         .link = Url("reports",
                     With(scope, {{"since", AddressTime(std::max(start, ToMicros(filter.since())))},
                                  {"until", AddressTime(std::min(start + span, until))}})),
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
        Link("regression",
             With(scope, {{"id", regression.regression_id()}, {"since", ""}, {"until", ""}}),
             RegressionLine(regression)),
        build(regression.last_good_build()), build(regression.first_bad_build()),
        Html(R"(<b class="bad">{}</b> in {})", RiseText(drifts[0]),
             Link("series", {{"id", drifts[0].series_id()}}, SeriesLine(drifts[0]))));
  }
  Html html = table.Finish("None. Drift is looked for in checks that name their build.");
  html.Add("<small>These are open now, whatever the time that is chosen above. </small>");
  if (groups.size() <= kMaxListed) return html;
  return html.Add(
      "<small>These are the widest {} of {}; filter, or run <code>precision drift</code>, to see "
      "the others.</small>",
      kMaxListed, groups.size());
}

// Which of the names in the filter no recent check has.
StatusOr<Html> NothingMatches(const CallerHistory& history, const Query& scope) {
  ASSIGN_OR_RETURN(Suggestions names, history.Read(RecentNames));
  Html text;
  bool filtered = false;
  for (const char* const field : {"project", "branch", "op", "device"}) {
    const std::string name = Param(scope, field);
    filtered = filtered || !name.empty();
    if (!name.empty() && name != kUnnamed && !names[field].contains(name))
      text.Add("<p>No recent check has the {} <b>{}</b>. It must match in full.</p>", field, name);
  }
  ASSIGN_OR_RETURN(const int64_t any,
                   history.Read(CountReports, v1::ListReportsRequest(), int64_t{1}));
  if (filtered || any > 0)
    return Card("No check matches", text.Add("<p>Widen the filters or the time.</p>"));
  return Card("No checks here yet",
              Html("<p>Submit one:</p><p><code>precision check ACTUAL GOLDEN --server HOST:PORT "
                   "--op matmul --build REV</code></p>"));
}

// The tallies count whole hours, so the overview and all that it links to do too.
StatusOr<Query> WholeHours(const Query& query) {
  const bool timed =
      !Trim(Param(query, "days") + Param(query, "since") + Param(query, "until")).empty();
  ASSIGN_OR_RETURN(const v1::ReportFilter asked,
                   ReportFilterOf(timed ? query : With(query, {{"days", kDefaultDays}})));
  const auto floor = [](int64_t time) { return AddressTime(time - time % kHourMicros); };
  return With(
      ScopeOf(query),
      {{"since", asked.has_since() ? floor(ToMicros(asked.since())) : ""},
       {"until", asked.has_until() ? floor(ToMicros(asked.until()) + kHourMicros - 1) : ""}});
}

std::vector<Period> ByDay(const std::vector<Period>& periods) {
  std::vector<Period> days;
  for (const auto& [start, tally] : periods) {
    if (days.empty() || days.back().start + kDayMicros <= start)
      days.push_back({start - start % kDayMicros, {}});
    AddTally(tally, days.back().tally);
  }
  return days;
}

StatusOr<Html> Failures(const CallerHistory& history, const v1::ReportFilter& filter,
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

StatusOr<View> OverviewView(const Visit& visit, const Query& query) {
  const CallerHistory& history = visit.history;
  // What every link from here keeps.
  ASSIGN_OR_RETURN(const Query scope, WholeHours(query));
  ASSIGN_OR_RETURN(const v1::ReportFilter filter, ReportFilterOf(scope));
  const bool whole_days =
      ToMicros(filter.since()) % kDayMicros == 0 && ToMicros(filter.until()) % kDayMicros == 0;
  const int64_t counted_by = whole_days ? kDayMicros : kHourMicros;
  ASSIGN_OR_RETURN(std::vector<Period> periods, history.Read(TallyByTime, filter, counted_by));
  ASSIGN_OR_RETURN(const auto groups, history.Read(TallyByOpAndDevice, filter, counted_by));
  const v1::Tally total = Sum(periods);
  const bool hourly = !periods.empty() && periods.back().start - periods[0].start < 2 * kDayMicros;
  if (hourly && whole_days) {
    ASSIGN_OR_RETURN(periods, history.Read(TallyByTime, filter, kHourMicros));
  }
  const v1::SeriesFilter series = SeriesFilterOf(scope);
  // A database that is full can still be read.
  history.RefreshDrifts(series, absl::Now() + kRefreshBudget).IgnoreError();
  ASSIGN_OR_RETURN(const std::vector<DriftGroup> regressions,
                   history.Read(FindRegressions, series));

  View view{"Overview", {}};
  if (periods.empty() && regressions.empty()) {
    ASSIGN_OR_RETURN(view.body, NothingMatches(history, scope));
    return view;
  }
  ASSIGN_OR_RETURN(const RunPage runs,
                   history.Read(RecentRuns, filter, int64_t{kListed}, std::string()));
  ASSIGN_OR_RETURN(const Html failures, Failures(history, filter, total, scope));
  ASSIGN_OR_RETURN(const v1::ListFlakyResponse flaky, FlakyCases(visit, scope, kListed));
  view.body.Add("<small>From {} to {}, in UTC.</small>",
                filter.has_since() ? scope.at("since") : "the first check",
                filter.has_until() ? scope.at("until") : "now");
  view.body +=
      Totals(total, scope,
             Html(R"(<div><dt>Open regressions</dt><dd><a href="#regressions">{}</a></dd></div>)"
                  "<div><dt>Flaky cases</dt><dd>{}</dd></div>",
                  regressions.size(), Link("flaky", scope, std::to_string(flaky.total_count()))));
  view.body += Card("Recent failures", failures);
  view.body.Add(R"(<div id="regressions">{}</div>)",
                Card("Open regressions", Regressions(regressions, scope)));
  if (flaky.total_count() > 0) {
    view.body += Card("Flaky: both passed and failed at one build",
                      FlakyTable(flaky).Add("<p>{}</p>", Link("flaky", scope, "All flaky cases")));
  }
  view.body += Card(hourly ? "Pass rate by hour (UTC)" : "Pass rate by day",
                    PassRateChart(hourly ? periods : ByDay(periods),
                                  hourly ? kHourMicros : kDayMicros, filter, scope));
  view.body += Card("Pass rate by op and device", OpByDeviceTable(groups, scope));
  view.body +=
      Card("Recent runs", RunsTable(runs.runs).Add("<p>{}</p>", Link("runs", scope, "All runs")));
  return view;
}

}  // namespace precision
