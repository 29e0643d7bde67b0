#include <algorithm>
#include <string>

#include "server/core/base/escape.h"
#include "server/core/base/numbers.h"
#include "server/core/base/text.h"
#include "server/core/report/figures.h"
#include "server/core/report/presentation.h"
#include "server/service/web/views.h"

namespace precision {
namespace {

constexpr int kListedBuilds = 100;

Html MetricChart(const v1::Series& series, bool rmse) {
  Chart chart{.title = rmse ? "RMSE" : "Tolerance used", .percent = !rmse};
  for (const v1::Series::Point& point : series.points()) {
    if (point.criteria_changed())
      chart.marks.push_back({chart.points.size(), "criteria changed", "warn"});
    if (series.has_drift() && point.build() == series.drift().first_bad_build()) {
      chart.marks.push_back(
          {chart.points.size(), "first bad build " + Abbreviate(point.build(), 24), "bad"});
    }
    Chart::Point& drawn = chart.points.emplace_back(
        Chart::Point{.label = Abbreviate(point.build(), 16),
                     .detail = point.runs() > 1 ? fmt::format("over {} runs", point.runs()) : "",
                     .link = Url("report", {{"id", point.report_id()}}),
                     .bad = point.failures() > 0});
    if (rmse ? point.has_rmse() : point.has_tolerance_used())
      drawn.value = rmse ? point.rmse() : point.tolerance_used();
  }
  return Card(chart.title + " by build", chart.Render());
}

Html DriftNotice(const v1::Drift& drift) {
  return Html(
      R"(<p class="card"><b class="bad">Drift ({}).</b> {} rose {}, from {} to {}. The last good build is <b>{}</b> )"
      R"(and the first bad one is <b>{}</b>.<br><small>If this is intended: <code>precision drift accept --series {})"
      R"(</code></small></p>)",
      drift.kind(), drift.metric(), RiseText(drift), LevelText(drift, drift.before()),
      LevelText(drift, drift.after()), drift.last_good_build(), drift.first_bad_build(),
      drift.series_id());
}

Html BuildsTable(const v1::Series& series) {
  HtmlTable table(
      {"Build", "First seen (UTC)", ">Runs", ">Failures", ">Tolerance used", ">RMSE", ""});
  for (int i = series.points_size() - 1; i >= std::max(0, series.points_size() - kListedBuilds);
       --i) {
    const v1::Series::Point& point = series.points(i);
    table.AddRow(Link("report", {{"id", point.report_id()}}, point.build()),
                 Time(point.first_seen_time().seconds()), point.runs(), point.failures(),
                 point.has_tolerance_used() ? Meter(point.tolerance_used()) : Html(),
                 point.has_rmse() ? Brief(point.rmse()) : "", Join(PointRemarks(series, point)));
  }
  return table.Finish("No builds are left.");
}

StatusOr<View> OneSeries(History& history, const std::string& id) {
  v1::GetSeriesRequest request;
  request.set_series_id(id);
  ASSIGN_OR_RETURN(const v1::Series series,
                   history.Read(GetSeries, request, history.drift_min_ratio()));
  Html body("<h1>{}</h1>{}", SeriesLine(series),
            Facts({{"Output", series.output()},
                   {"Tensor", series.dtype() + " " + series.shape()},
                   {"Standard", series.standard()}}));
  if (series.has_drift()) body += DriftNotice(series.drift());
  body.Add(R"(<div class="pair">{}{}</div>)", MetricChart(series, false),
           MetricChart(series, true));
  body += Card("Latest builds", BuildsTable(series));
  return View{SeriesLine(series), body};
}

}  // namespace

StatusOr<View> SeriesView(History& history, const Query& query) {
  if (!Param(query, "id").empty()) return OneSeries(history, Param(query, "id"));
  v1::ListSeriesRequest request;
  *request.mutable_filter() = FilterOf<v1::SeriesFilter>(query);
  request.mutable_filter()->set_case_name(Param(query, "case"));
  request.set_page_token(Param(query, "page"));
  ASSIGN_OR_RETURN(const v1::ListSeriesResponse page, history.Read(ListSeries, request));
  HtmlTable table({"Series", "Tensor", "Standard", "Drift"});
  for (const v1::Series& series : page.series()) {
    const v1::Drift& drift = series.drift();
    table.AddRow(Link("series", {{"id", series.series_id()}}, SeriesLine(series)),
                 series.dtype() + " " + series.shape(), series.standard(),
                 series.has_drift() ? Html(R"(<span class="bad">{} at {}</span>)", RiseText(drift),
                                           drift.first_bad_build())
                                    : Html());
  }
  Html list =
      table.Finish("No series matches. A series starts with the first check that names its build.");
  list += NextPage("series", query, page.next_page_token());
  return View{"Series", FilterForm(query, {"case"}) += Card("Series", list)};
}

}  // namespace precision
