#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "absl/time/clock.h"
#include "server/core/base/numbers.h"
#include "server/core/report/presentation.h"
#include "server/service/drift/regressions.h"
#include "server/service/records/reports.h"
#include "server/service/web/filters.h"
#include "server/service/web/nothing_found.h"
#include "server/service/web/views.h"

namespace precision {
namespace {

constexpr int kListed = 10;
constexpr int kListedKernels = 5;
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
         .detail = fmt::format("of {}; {} did not pass", Counted(Total(tally), "check"),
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
  HtmlTable table({"Regression", "Last good", "First bad", "Largest rise"});
  for (const auto& [regression, drifts] :
       std::span(groups).first(std::min(groups.size(), kMaxListed))) {
    const auto build = [&, &regression = regression](const std::string& name) {
      return BuildLink(regression.project(), regression.branch(), name, Timeless(scope));
    };
    table.AddRow(Link("regression", With(Timeless(scope), {{"id", regression.regression_id()}}),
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

// Kernels are brought up to date first, which a full database refuses. The rest is still shown.
Html FindingsCard(const StatusOr<v1::ListKernelsResponse>& kernels, const Query& scope) {
  if (!kernels.ok())
    return Card("The kernels are unavailable", Html("<p>{}</p>", Message(kernels.status())));
  Html table = OpenFindingsTable(*kernels);
  if (table.empty()) return {};
  return Card(
      "Open findings of searches",
      table.Add(
          "<p>{} <small>These are open now, whatever the time that is chosen above.</small></p>",
          Link("kernels", Timeless(scope), "All kernels and their findings.")));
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
  if (count == 1) return SummariesTable(page.summaries, "None.");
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

  const Html regressions_card(R"(<div id="regressions">{}</div>)",
                              Card("Open regressions", Regressions(regressions, scope)));
  const StatusOr<v1::ListKernelsResponse> kernels = Kernels(visit, scope, kListedKernels);

  View view{"Overview", {}};
  view.body.Add("<small>From {} to {}, in UTC.</small>",
                filter.has_since() ? scope.at("since") : "the first check",
                filter.has_until() ? scope.at("until") : "now");
  if (periods.empty()) {
    ASSIGN_OR_RETURN(const Html why, WhyNothingMatches(visit, scope));
    view.body.Add("{}{}{}", why, FindingsCard(kernels, scope),
                  regressions.empty() ? Html() : regressions_card);
    return view;
  }
  ASSIGN_OR_RETURN(const RunPage runs,
                   history.Read(RecentRuns, filter, int64_t{kListed}, std::string()));
  ASSIGN_OR_RETURN(const Html failures, Failures(history, filter, total, scope));
  ASSIGN_OR_RETURN(const v1::ListFlakyResponse flaky, FlakyCases(visit, scope, kListed));
  const Query of_turning = With(scope, {{"turning", "1"}});
  ASSIGN_OR_RETURN(const v1::ListFlakyResponse turning, FlakyCases(visit, of_turning, 1));
  Html counts;
  if (kernels.ok() && KernelCount(*kernels) > 0) {
    counts += Count("Failing kernels", kernels->failing_count(),
                    Url("kernels", With(Timeless(scope), {{"state", "failing"}})));
  }
  counts += Count("Open regressions", std::ssize(regressions), "#regressions");
  counts += Count("Flaky cases", flaky.total_count(), Url("flaky", scope));
  counts += Count("Turning cases", turning.total_count(), Url("flaky", of_turning));
  view.body += Totals(total, scope, counts);
  view.body += Card("Recent failures", failures);
  view.body += FindingsCard(kernels, scope);
  view.body += regressions_card;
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
