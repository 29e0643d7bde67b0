#include "server/service/history/caller_history.h"

#include <absl/time/clock.h>

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "server/core/report/presentation.h"
#include "server/service/comparison/compare.h"
#include "server/service/drift/acceptances.h"
#include "server/service/drift/regressions.h"
#include "server/service/records/expectations.h"
#include "server/service/records/reports.h"

namespace precision {
namespace {

constexpr size_t kAcceptedAtOnce = 100;

}  // namespace

Status CallerHistory::Write(absl::FunctionRef<Status(Database&)> work) const {
  RETURN_IF_ERROR(Require(Permission::kSubmit));
  return history_.writer_.Run([&](Database& whole) {
    ConfinedDatabase database(whole, who_);
    return work(database);
  });
}

StatusOr<v1::AcceptDriftsResponse> CallerHistory::AcceptDrifts(
    const v1::AcceptDriftsRequest& request) const {
  RETURN_IF_ERROR(Require(Permission::kSubmit));
  const v1::SeriesFilter& filter = request.filter();
  const std::string& regression = request.regression_id();
  RETURN_IF_ERROR(RefreshDrifts(regression.empty() ? filter : v1::SeriesFilter()));
  if (!filter.series_id().empty()) {
    v1::GetSeriesRequest known;
    known.set_series_id(filter.series_id());
    RETURN_IF_ERROR(Select(GetSeries, known, drift_min_ratio()).status());
  }
  std::vector<v1::Drift> drifts;
  if (regression.empty()) {
    ASSIGN_OR_RETURN(drifts, Select(OpenDrifts, filter));
  } else {
    ASSIGN_OR_RETURN(std::vector<DriftGroup> groups, Select(FindRegressions, filter));
    const auto found = std::ranges::find(groups, regression, [](const DriftGroup& group) {
      return group.regression.regression_id();
    });
    if (found == groups.end())
      return Error(StatusCode::kNotFound, "no open regression has the id \"{}\"", regression);
    drifts = std::move(found->drifts);
  }
  v1::AcceptDriftsResponse response;
  if (!regression.empty()) {
    ASSIGN_OR_RETURN(const std::vector<v1::Drift> all, Select(OpenDrifts, filter));
    std::map<std::string_view, std::string_view> first_steps;
    for (const v1::Drift& drift : all)
      first_steps.try_emplace(drift.series_id(), drift.first_bad_build());
    response.set_earlier_count(std::ranges::count_if(drifts, [&](const v1::Drift& drift) {
      return first_steps[drift.series_id()] != drift.first_bad_build();
    }));
  }
  const int64_t now = absl::ToUnixMicros(absl::Now());
  // Of each series only the first step is accepted. They go in the order of their keys, in which
  // every writer locks them.
  std::ranges::stable_sort(drifts, {}, &v1::Drift::series_id);
  const auto same = [](const auto& a, const auto& b) { return a.series_id() == b.series_id(); };
  drifts.erase(std::unique(drifts.begin(), drifts.end(), same), drifts.end());
  for (size_t first = 0; first < drifts.size(); first += kAcceptedAtOnce) {
    const auto some =
        std::span(drifts).subspan(first, std::min(kAcceptedAtOnce, drifts.size() - first));
    RETURN_IF_ERROR(
        Write([&](Database& database) { return AcceptLevels(database, some, who_.name, now); }));
    for (const v1::Drift& drift : some) {
      history_.log_.Info("drift accepted", {{"by", who_.name},
                                            {"series", drift.series_id()},
                                            {"op", drift.op()},
                                            {"first_bad_build", drift.first_bad_build()},
                                            {"rise", RiseText(drift)}});
    }
  }
  RETURN_IF_ERROR(RefreshDrifts(filter));
  ASSIGN_OR_RETURN(const std::vector<v1::Drift> left, Select(OpenDrifts, filter));
  std::set<std::string_view> open;
  for (const v1::Drift& drift : left) open.insert(drift.series_id());
  response.set_accepted_count(std::ssize(drifts));
  response.set_still_open_count(std::ranges::count_if(
      drifts, [&](const v1::Drift& drift) { return open.contains(drift.series_id()); }));
  return response;
}

StatusOr<v1::Comparison> CallerHistory::Compare(const v1::CompareRequest& request) const {
  const Lock lock(history_.comparing_);
  return Read(CompareSides, request, drift_min_ratio());
}

StatusOr<v1::UndoAcceptResponse> CallerHistory::UndoAccept(
    const v1::UndoAcceptRequest& request) const {
  v1::UndoAcceptResponse response;
  RETURN_IF_ERROR(Write([&](Database& database) -> Status {
    ASSIGN_OR_RETURN(const int64_t count, UndoLatestAccept(database, request.filter()));
    response.set_series_count(count);
    return OkStatus();
  }));
  if (response.series_count() == 0)
    return absl::NotFoundError("no series that matches has an acceptance to take back");
  history_.log_.Info("drift acceptance undone",
                     {{"by", who_.name}, {"series", std::to_string(response.series_count())}});
  RETURN_IF_ERROR(RefreshDrifts(request.filter()));
  return response;
}

Status CallerHistory::ExpectFailures(const v1::ExpectFailuresRequest& request) const {
  // Another project may use the same request id, so only the caller's reports are named.
  if (who_.confined()) RETURN_IF_ERROR(history_.CatchUp());
  return Write([&](Database& database) {
    return precision::ExpectFailures(database, request, who_.confined(),
                                     absl::ToUnixMicros(absl::Now()));
  });
}

Status CallerHistory::KeepTensors(const v1::KeptTensors& kept) const {
  return Write([&](Database& database) { return precision::KeepTensors(database, kept); });
}

StatusOr<std::string> CallerHistory::ProjectOf(const std::string& report_id) const {
  v1::GetReportRequest request;
  request.set_report_id(report_id);
  ASSIGN_OR_RETURN(const v1::CheckReport report, Select(GetReport, request));
  return report.subject().project();
}

}  // namespace precision
