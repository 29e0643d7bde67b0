#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "server/core/base/escape.h"
#include "server/core/base/numbers.h"
#include "server/core/base/text.h"
#include "server/core/report/pictures.h"
#include "server/core/report/presentation.h"
#include "server/service/drift/regressions.h"
#include "server/service/web/filters.h"
#include "server/service/web/nothing_found.h"
#include "server/service/web/views.h"

namespace precision {
namespace {

constexpr int kListedBuilds = 100;

// A build's failure matters more than the pass that followed it.
Query ReportOf(const v1::Series::Point& point) {
  const bool failed =
      !point.failed_report_id().empty() && (point.failures() > 0 || point.runs() == 0);
  return {{"id", failed ? point.failed_report_id() : point.report_id()}};
}

std::string Detail(const v1::Series::Point& point) {
  if (point.runs() == 0) return "bad input";
  if (point.failures() > 0)
    return fmt::format("{} of {} failed", point.failures(), Counted(point.runs(), "run"));
  return point.runs() > 1 ? fmt::format("over {} runs", point.runs()) : "";
}

// Long builds tend to start alike, so the end is kept too.
std::string ChartLabel(const std::string& build) {
  constexpr size_t kStart = 6;
  constexpr size_t kEnd = 10;
  std::string name = ShortBuild(build);
  if (name.size() <= kStart + kEnd + 3) return name;
  size_t from = name.size() - kEnd;
  while ((name[from] & 0xC0) == 0x80) ++from;
  return Abbreviate(name, kStart) + name.substr(from);
}

Html MetricChart(const v1::Series& series, std::string_view metric) {
  const bool used = metric == "tolerance_used";
  Chart chart{.title = used               ? "Tolerance used"
                       : metric == "rmse" ? "RMSE"
                                          : "Largest error",
              .percent = used};
  bool rescaled = false;
  for (const v1::Series::Point& point : series.points()) {
    const auto mark = [&](const std::string& label, const char* colour) {
      chart.marks.push_back({chart.points.size(), Abbreviate(label, 40), colour});
    };
    if ((point.criteria_changed() && used) || point.mask_widened())
      mark(point.criteria_change().empty() ? "criteria changed" : point.criteria_change(), "warn");
    if (point.accepted())
      mark(point.accepted_by().empty() ? "accepted" : "accepted by " + point.accepted_by(), "good");
    if (series.has_drift() && point.build() == series.drift().first_bad_build())
      mark("first bad build " + ChartLabel(point.build()), "bad");
    if (std::ranges::count(series.drift().later_steps(), point.build(),
                           &v1::Drift::first_bad_build) > 0)
      mark("a further step", "bad");
    Chart::Point& drawn =
        chart.points.emplace_back(Chart::Point{.label = ChartLabel(point.build()),
                                               .detail = Detail(point),
                                               .link = Url("report", ReportOf(point)),
                                               .bad = point.failures() > 0 || point.runs() == 0});
    if (used && point.has_tolerance_used())
      drawn.value = point.has_rescaled_tolerance_used() ? point.rescaled_tolerance_used()
                                                        : point.tolerance_used();
    if (metric == "rmse" && point.has_rmse()) drawn.value = point.rmse();
    if (metric == "max_abs_error" && point.has_max_abs_error()) drawn.value = point.max_abs_error();
    rescaled = rescaled || (used && point.criteria_changed());
  }
  return Card(chart.title + (rescaled ? " by build, under the latest criteria" : " by build"),
              chart.Render());
}

// Whether the chart and the drift give another tolerance used than the build's reports do.
bool IsRestated(const v1::Series::Point& point) {
  return point.has_rescaled_tolerance_used() &&
         Percent(point.rescaled_tolerance_used()) != Percent(point.tolerance_used());
}

// Why the drift's figures are not those that its builds reported. Nothing if they are.
Html WhyRestated(const v1::Series& series, const v1::Drift& drift) {
  const bool by_criteria =
      drift.metric() == "tolerance_used" && std::ranges::any_of(series.points(), IsRestated);
  for (int i = series.points_size(); i-- > 0;) {
    const v1::Series::Point& point = series.points(i);
    if (!point.mask_widened() && !(by_criteria && point.criteria_changed())) continue;
    const std::string change =
        point.criteria_change().empty() ? "" : " (" + point.criteria_change() + ")";
    return point.mask_widened()
               ? Html(
                     "<br>The mask widened at {}{}. These figures leave out the fall in error that "
                     "came with it, so they may differ from the table's.",
                     BuildName(point.build()), change)
               : Html(
                     "<br>The criteria changed at {}{}. These figures are restated under the "
                     "latest "
                     "criteria; the table also has what each build used of its own.",
                     BuildName(point.build()), change);
  }
  return {};
}

// Only the first drift can be accepted, and so has the flags that reach the server.
Html DriftNotice(const v1::Series& series, const v1::Drift& drift, const std::string& flags) {
  const bool first = !flags.empty();
  const auto build = [&](const std::string& name) {
    const auto point = std::ranges::find(series.points(), name, &v1::Series::Point::build);
    return point == series.points().end()
               ? BuildName(name)
               : Html(R"(<a href="{}">{}</a>)", Url("report", ReportOf(*point)), BuildName(name));
  };
  return Html(
      R"(<p class="card"><b class="bad">{} ({}).</b> {} rose {}, from {} to {}. The last good build is {} and the first bad one is <b>{}</b>.{}{}</p>)",
      first ? "Drift" : "A further drift", drift.kind(), drift.metric(), RiseText(drift),
      LevelText(drift, drift.before()), LevelText(drift, drift.after()),
      build(drift.last_good_build()), build(drift.first_bad_build()), WhyRestated(series, drift),
      first ? Html("<br><small>If this is intended: <code>precision drift accept --series "
                   "{} {}</code></small>",
                   drift.series_id(), flags)
            : Html());
}

Html BuildsTable(const v1::Series& series) {
  HtmlTable table({"Build", "First seen (UTC)", ">Runs", ">Failures", ">Tolerance used", ">RMSE",
                   ">Largest error", ""});
  for (int i = series.points_size() - 1; i >= std::max(0, series.points_size() - kListedBuilds);
       --i) {
    const v1::Series::Point& point = series.points(i);
    Html used = point.has_tolerance_used() ? Meter(point.tolerance_used()) : Html();
    if (IsRestated(point))
      used.Add(R"( <small class="below">restated: {}</small>)",
               Percent(point.rescaled_tolerance_used()));
    table.AddRow(
        Html(R"(<a href="{}">{}</a>)", Url("report", ReportOf(point)), BuildName(point.build())),
        Time(point.first_seen_time().seconds()), point.runs(), point.failures(), used,
        point.has_rmse() ? Brief(point.rmse()) : "",
        point.has_max_abs_error() ? Brief(point.max_abs_error()) : "",
        Join(PointRemarks(series, point)));
  }
  Html html = table.Finish("No builds are left.");
  if (series.points_size() <= kListedBuilds) return html;
  return html.Add(
      "<small>These are the latest {} of {}; <code>precision history series {}</code> lists them "
      "all.</small>",
      kListedBuilds, series.points_size(), series.series_id());
}

// The command accepts just the series that are shown.
Html HowToAccept(const v1::Regression& regression, const v1::SeriesFilter& filter,
                 const std::string& flags) {
  const bool hides_unnamed = std::ranges::any_of(filter.unnamed(), [](const std::string& field) {
    return field != "project" && field != "branch";
  });
  if (hides_unnamed || !filter.case_name().empty())
    return Html(
        "No command takes this filter. Accept each series on its own page, or clear the filter.");
  std::string command = "precision drift accept --regression " + regression.regression_id();
  for (const auto& [flag, value] : {std::pair("op", filter.op()), {"device", filter.device()}}) {
    if (!value.empty()) command += fmt::format(" --{}={}", flag, ShellWord(value));
  }
  return Html("If this is intended: <code>{} {}</code>", command, flags);
}

}  // namespace

StatusOr<View> OneSeriesView(const Visit& visit, const Query& query) {
  v1::GetSeriesRequest request;
  request.set_series_id(Param(query, "id"));
  ASSIGN_OR_RETURN(const v1::Series series,
                   visit.history.Read(GetSeries, request, visit.history.drift_min_ratio()));
  Html body("<h1>{}</h1>{}", Html::Text(SeriesLine(series)).WithBreaks(),
            Facts({{"Output", series.output()},
                   {"Tensor", series.dtype() + " " + series.shape()},
                   {"Standard", series.standard()}}));
  if (series.has_drift()) body += DriftNotice(series, series.drift(), visit.server_flags);
  for (const v1::Drift& later : series.drift().later_steps())
    body += DriftNotice(series, later, "");
  body.Add(
      R"(<div class="pair">{}{}{}</div>)", MetricChart(series, "tolerance_used"),
      MetricChart(series, "rmse"),
      series.drift().metric() == "max_abs_error" ? MetricChart(series, "max_abs_error") : Html());
  body += Card("Latest builds", BuildsTable(series));
  return View{SeriesLine(series), body};
}

StatusOr<View> RegressionView(const Visit& visit, const Query& query) {
  constexpr size_t kDriftsAPage = 200;
  ASSIGN_OR_RETURN(const std::vector<DriftGroup> groups,
                   visit.history.Read(FindRegressions, SeriesFilterOf(query)));
  const auto group = std::ranges::find(groups, Param(query, "id"), [](const DriftGroup& one) {
    return one.regression.regression_id();
  });
  if (group == groups.end() && NameFilters(query).empty())
    return absl::NotFoundError(
        "no open regression has this id; it may have been accepted or mended");
  if (group == groups.end()) {
    ASSIGN_OR_RETURN(Html why, WhyNothingMatches(visit, query));
    return View{"Regression",
                why += Card("No open series of this regression matches the filters",
                            Html("<p>{}</p>", Link("regression", {{"id", Param(query, "id")}},
                                                   "Look for it with no filter")))};
  }
  const v1::Regression& regression = group->regression;
  const auto build = [&](const std::string& name) {
    return BuildLink(regression.project(), regression.branch(), name, ScopeOf(query));
  };
  const Query scope =
      With(Retyped(query), Retyped(Exactly({{"project", OrUnnamed(regression.project())},
                                            {"branch", OrUnnamed(regression.branch())}})));
  Html body(
      R"(<h1>{}</h1><p class="card">The last good build is {} and the first bad one is <b>{}</b>. {}<br><small>{}</small></p>)",
      RegressionLine(regression), build(regression.last_good_build()),
      build(regression.first_bad_build()),
      Link("compare",
           With(scope, {{"base", "build=" + regression.last_good_build()},
                        {"head", "build=" + regression.first_bad_build()}}),
           "Compare them"),
      HowToAccept(regression, SeriesFilterOf(query), visit.server_flags));
  ASSIGN_OR_RETURN(const int64_t offset, PageOffset(Param(query, "page")));
  const auto rest =
      std::span(group->drifts).subspan(std::min<size_t>(offset, group->drifts.size()));
  Html list = DriftsTable(rest.first(std::min(rest.size(), kDriftsAPage)));
  list += NextPage("regression", query,
                   rest.size() > kDriftsAPage ? std::to_string(offset + kDriftsAPage) : "");
  return View{"Regression", body += Card("Its series, largest rise first", list)};
}

StatusOr<View> SeriesView(const Visit& visit, const Query& query) {
  v1::ListSeriesRequest request;
  *request.mutable_filter() = SeriesFilterOf(query);
  request.set_page_token(Param(query, "page"));
  ASSIGN_OR_RETURN(const v1::ListSeriesResponse page, visit.history.Read(ListSeries, request));
  if (page.series().empty()) {
    ASSIGN_OR_RETURN(const Html why, WhyNothingMatches(visit, query));
    if (!why.empty()) return View{"Series", why};
  }
  HtmlTable table({"Series", "Tensor", "Standard", "Drift"});
  for (const v1::Series& series : page.series()) {
    const v1::Drift& drift = series.drift();
    table.AddRow(Link("series", {{"id", series.series_id()}}, SeriesLine(series)),
                 series.dtype() + " " + series.shape(), series.standard(),
                 series.has_drift() ? Html(R"(<span class="bad">{} at {}</span>)", RiseText(drift),
                                           BuildName(drift.first_bad_build()))
                                    : Html());
  }
  Html list =
      table.Finish("No series matches. A series starts with the first check that names its build.");
  list += NextPage("series", query, page.next_page_token());
  return View{"Series", Card("Series", list)};
}

}  // namespace precision
