// precision history series, precision drift and precision flaky.

#include <string>
#include <vector>

#include "client/cli/commands.h"
#include "client/cli/pages.h"
#include "server/core/base/escape.h"
#include "server/core/base/numbers.h"
#include "server/core/base/text.h"
#include "server/core/report/presentation.h"
#include "server/core/report/terminal.h"

namespace precision {
namespace {

Status ShowSeries(const Client& client, const HistoryQuery& query) {
  v1::GetSeriesRequest request;
  request.set_series_id(ValidUtf8(query.id));
  ASSIGN_OR_RETURN(const v1::Series series, client.GetSeries(request));
  if (query.json) {
    Print(ToJson(series));
    return OkStatus();
  }
  TextTable table({"build", "first seen (UTC)", "runs", "failures", "tolerance used", "rmse", ""});
  for (const v1::Series::Point& point : series.points()) {
    table.AddRow({point.build(), TimeText(point.first_seen_time().seconds()),
                  std::to_string(point.runs()), std::to_string(point.failures()),
                  point.has_tolerance_used() ? Percent(point.tolerance_used()) : "",
                  point.has_rmse() ? Brief(point.rmse()) : "", Join(PointRemarks(series, point))});
  }
  Print(Printable(fmt::format("{} ({} {}, {})", SeriesLine(series), series.dtype(), series.shape(),
                              series.standard())) +
        "\n" + table.Render("  "));
  return OkStatus();
}

}  // namespace

Status SeriesCommand(const Client& client, const HistoryQuery& query) {
  if (!query.id.empty()) return ShowSeries(client, query);
  std::vector<std::string> items;
  TextTable table({"id", "series", "tensor", "standard", "drift"});
  RETURN_IF_ERROR(
      ForEachPage(client, &Client::ListSeries, query, [&](const v1::ListSeriesResponse& page) {
        for (const v1::Series& series : page.series()) {
          items.push_back(query.json ? ToJson(series) : "");
          table.AddRow({series.series_id(), SeriesLine(series),
                        series.dtype() + " " + series.shape(), series.standard(),
                        series.has_drift()
                            ? RiseText(series.drift()) + " at " + series.drift().first_bad_build()
                            : ""});
        }
      }));
  Print(query.json ? JsonList("series", items)
        : items.empty()
            ? "No series matches. A series starts with the first check that has --build.\n"
            : table.Render());
  return OkStatus();
}

StatusOr<bool> DriftCommand(const Client& client, const HistoryQuery& query) {
  std::vector<std::string> regressions;
  std::string text;
  RETURN_IF_ERROR(ForEachPage(
      client, &Client::ListRegressions, query, [&](const v1::ListRegressionsResponse& page) {
        for (const v1::Regression& regression : page.regressions()) {
          regressions.push_back(query.json ? ToJson(regression) : "");
          text += Printable(fmt::format("{} at {}; the last good build is {}",
                                        RegressionLine(regression),
                                        ShortBuild(regression.first_bad_build()),
                                        ShortBuild(regression.last_good_build()))) +
                  fmt::format("\n  if that is intended: precision drift accept --regression {}\n",
                              Printable(regression.regression_id()));
        }
      }));
  std::vector<std::string> items;
  TextTable table(
      {"series", "metric", "before", "now", "rise", "kind", "last good", "first bad", "id"});
  RETURN_IF_ERROR(
      ForEachPage(client, &Client::ListDrifts, query, [&](const v1::ListDriftsResponse& page) {
        for (const v1::Drift& drift : page.drifts()) {
          items.push_back(query.json ? ToJson(drift) : "");
          table.AddRow({SeriesLine(drift), drift.metric(), LevelText(drift, drift.before()),
                        LevelText(drift, drift.after()), RiseText(drift), drift.kind(),
                        ShortBuild(drift.last_good_build()), ShortBuild(drift.first_bad_build()),
                        drift.series_id()});
        }
      }));
  if (query.json) {
    Print(JsonLists({{"drifts", items}, {"regressions", regressions}}));
  } else {
    Print(items.empty() ? "No drift is open.\n"
                        : text + (text.empty() ? "" : "\nEach series by its own evidence:\n") +
                              table.Render());
  }
  return items.empty() || !query.exit_code;
}

Status FlakyCommand(const Client& client, const HistoryQuery& query) {
  std::vector<std::string> items;
  TextTable table({"case", "build", "runs", "failures", "series", "time (UTC)", "failed report"});
  RETURN_IF_ERROR(
      ForEachPage(client, &Client::ListFlaky, query, [&](const v1::ListFlakyResponse& page) {
        for (const v1::Flaky& flaky : page.flaky()) {
          items.push_back(query.json ? ToJson(flaky) : "");
          table.AddRow({SeriesLine(flaky.series()), ShortBuild(flaky.build()),
                        std::to_string(flaky.runs()), std::to_string(flaky.failures()),
                        flaky.series().series_id(), TimeText(flaky.time().seconds()),
                        flaky.failed_report_id()});
        }
      }));
  std::vector<std::string> turning;
  TextTable turns({"case", "turns", "latest builds (x failed)", "last failed", "failed report"});
  v1::ListFlakyRequest request;
  request.set_turning(true);
  RETURN_IF_ERROR(ForEachPage(
      client, &Client::ListFlaky, query,
      [&](const v1::ListFlakyResponse& page) {
        for (const v1::Flaky& flaky : page.flaky()) {
          turning.push_back(query.json ? ToJson(flaky) : "");
          std::string builds;
          for (const bool passed : flaky.passed_builds()) builds += passed ? '.' : 'x';
          turns.AddRow({SeriesLine(flaky.series()), std::to_string(flaky.turn_count()), builds,
                        ShortBuild(flaky.build()), flaky.failed_report_id()});
        }
      },
      request));
  if (query.json) {
    Print(JsonLists({{"flaky", items}, {"turning", turning}}));
    return OkStatus();
  }
  Print(items.empty() ? "No case has both passed and failed at one build.\n" : table.Render());
  if (!turning.empty())
    Print("\nTurning between pass and fail from build to build:\n" + turns.Render());
  return OkStatus();
}

Status AcceptDriftCommand(const Client& client, const HistoryQuery& query) {
  if (query.undo) {
    v1::UndoAcceptRequest undo;
    *undo.mutable_filter() = FilterOf(query);
    undo.set_acceptance_id(ValidUtf8(query.acceptance));
    ASSIGN_OR_RETURN(const v1::UndoAcceptResponse undone, client.UndoAccept(undo));
    Print(query.json ? ToJson(undone)
                     : fmt::format("The norm is as it was in {} series.\n", undone.series_count()));
    return OkStatus();
  }
  v1::AcceptDriftsRequest request;
  *request.mutable_filter() = FilterOf(query);
  request.set_regression_id(ValidUtf8(query.regression));
  ASSIGN_OR_RETURN(const v1::AcceptDriftsResponse response, client.AcceptDrifts(request));
  std::string text = fmt::format("The level that was shown is now the norm in {} series.",
                                 response.accepted_count());
  if (response.earlier_count() > 0)
    text += fmt::format(" In {} that also closes an earlier rise.", response.earlier_count());
  if (response.still_open_count() > 0)
    text += fmt::format(" In {} a later rise stays open.", response.still_open_count());
  if (response.accepted_count() > 0) {
    const std::string& project = request.filter().project();
    text +=
        "\n" + Printable(fmt::format(
                   "To take it back: precision drift accept --undo --acceptance {}{} {}",
                   ShellWord(response.acceptance_id()),
                   project.empty() ? "" : " --project=" + ShellWord(project), query.server_flags));
  }
  Print(query.json ? ToJson(response) : text + "\n");
  return OkStatus();
}

}  // namespace precision
