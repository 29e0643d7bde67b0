#include "server/service/history/caller_history.h"

#include <absl/time/clock.h>

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "server/core/base/random_id.h"
#include "server/core/base/text.h"
#include "server/core/report/presentation.h"
#include "server/service/comparison/compare.h"
#include "server/service/drift/acceptances.h"
#include "server/service/drift/regressions.h"
#include "server/service/records/answers.h"
#include "server/service/records/expectations.h"
#include "server/service/records/reports.h"

namespace precision {
namespace {

constexpr size_t kAcceptedAtOnce = 100;

// The same for a repeat by the same caller, and for no other call.
template <typename Request>
std::string KeyOfCall(const Request& request, const Principal& who) {
  if (request.request_id().empty()) return RandomId();
  return KeyOf({request.GetTypeName(), request.SerializeAsString(), who.name, Join(who.projects)});
}

}  // namespace

Status CallerHistory::Write(absl::FunctionRef<Status(Database&)> work) const {
  RETURN_IF_ERROR(Require(Permission::kSubmit));
  return history_.writer_.Run([&](Database& whole) {
    ConfinedDatabase database(whole, who_);
    return work(database);
  });
}

StatusOr<std::vector<v1::Drift>> CallerHistory::DriftsToAccept(
    const v1::AcceptDriftsRequest& request, v1::AcceptDriftsResponse& response) const {
  const v1::SeriesFilter& filter = request.filter();
  const std::string& regression = request.regression_id();
  RETURN_IF_ERROR(RefreshDrifts(regression.empty() ? filter : v1::SeriesFilter()));
  if (!filter.series_id().empty()) {
    v1::GetSeriesRequest known;
    known.set_series_id(filter.series_id());
    RETURN_IF_ERROR(Select(GetSeries, known, drift_min_ratio()).status());
  }
  ASSIGN_OR_RETURN(std::vector<v1::Drift> all, Select(OpenDrifts, filter));
  if (regression.empty()) return all;
  ASSIGN_OR_RETURN(std::vector<DriftGroup> groups, Select(FindRegressions, filter));
  const auto found = std::ranges::find(
      groups, regression, [](const DriftGroup& group) { return group.regression.regression_id(); });
  if (found == groups.end())
    return Error(StatusCode::kNotFound, "no open regression has the id \"{}\"", regression);
  std::map<std::string_view, std::string_view> first_steps;
  for (const v1::Drift& drift : all)
    first_steps.try_emplace(drift.series_id(), drift.first_bad_build());
  response.set_earlier_count(std::ranges::count_if(found->drifts, [&](const v1::Drift& drift) {
    return first_steps[drift.series_id()] != drift.first_bad_build();
  }));
  return std::move(found->drifts);
}

Status CallerHistory::Accept(std::vector<v1::Drift> drifts, const std::string& id) const {
  const Acceptance acceptance{id, who_.name, absl::ToUnixMicros(absl::Now())};
  // Of each series only the first step is accepted. They go in the order of their keys, in which
  // every writer locks them.
  std::ranges::stable_sort(drifts, {}, &v1::Drift::series_id);
  const auto same = [](const auto& a, const auto& b) { return a.series_id() == b.series_id(); };
  drifts.erase(std::unique(drifts.begin(), drifts.end(), same), drifts.end());
  for (size_t first = 0; first < drifts.size(); first += kAcceptedAtOnce) {
    const auto some =
        std::span(drifts).subspan(first, std::min(kAcceptedAtOnce, drifts.size() - first));
    RETURN_IF_ERROR(
        Write([&](Database& database) { return AcceptLevels(database, some, acceptance); }));
    for (const v1::Drift& drift : some) {
      history_.log_.Info("drift accepted", {{"by", who_.name},
                                            {"series", drift.series_id()},
                                            {"op", drift.op()},
                                            {"first_bad_build", drift.first_bad_build()},
                                            {"rise", RiseText(drift)}});
    }
  }
  return OkStatus();
}

StatusOr<v1::AcceptDriftsResponse> CallerHistory::AcceptDrifts(
    const v1::AcceptDriftsRequest& request) const {
  RETURN_IF_ERROR(Require(Permission::kSubmit));
  RETURN_IF_ERROR(CheckSizes(request));
  const std::string id = KeyOfCall(request, who_);
  v1::AcceptDriftsResponse response;
  ASSIGN_OR_RETURN(const bool answered,
                   Select([&](Database& database) { return FindAnswer(database, id, response); }));
  if (answered) return response;
  // An attempt that was cut short may have accepted some series, or a whole regression.
  ASSIGN_OR_RETURN(std::set<std::string> accepted, Select(AcceptedSeries, id));
  StatusOr<std::vector<v1::Drift>> found = DriftsToAccept(request, response);
  if (accepted.empty() || !absl::IsNotFound(found.status())) {
    ASSIGN_OR_RETURN(std::vector<v1::Drift> drifts, std::move(found));
    std::erase_if(drifts, [&](const auto& drift) { return accepted.contains(drift.series_id()); });
    for (const v1::Drift& drift : drifts) accepted.insert(drift.series_id());
    RETURN_IF_ERROR(Accept(std::move(drifts), id));
  }
  RETURN_IF_ERROR(RefreshDrifts(request.filter()));
  ASSIGN_OR_RETURN(const std::vector<v1::Drift> left, Select(OpenDrifts, request.filter()));
  std::set<std::string_view> open;
  for (const v1::Drift& drift : left) {
    if (accepted.contains(drift.series_id())) open.insert(drift.series_id());
  }
  response.set_accepted_count(std::ssize(accepted));
  response.set_still_open_count(std::ssize(open));
  if (!accepted.empty()) response.set_acceptance_id(id);
  RETURN_IF_ERROR(Write([&](Database& database) {
    return AnswerOnce(database, id, absl::ToUnixMicros(absl::Now()), response, OkStatus);
  }));
  return response;
}

StatusOr<v1::ListKernelsResponse> CallerHistory::ListKernels(
    const v1::ListKernelsRequest& request) const {
  RETURN_IF_ERROR(Require(Permission::kRead));
  RETURN_IF_ERROR(CheckSizes(request));
  RETURN_IF_ERROR(history_.RefreshKernels(request.filter()));
  return Select(precision::ListKernels, request);
}

StatusOr<v1::Comparison> CallerHistory::Compare(const v1::CompareRequest& request) const {
  RETURN_IF_ERROR(CheckSizes(request));
  const Lock lock(history_.comparing_);
  return Read(CompareSides, request, drift_min_ratio());
}

StatusOr<v1::UndoAcceptResponse> CallerHistory::UndoAccept(
    const v1::UndoAcceptRequest& request) const {
  RETURN_IF_ERROR(CheckSizes(request));
  // The key also covers a commit whose own answer is lost, after which Write tries again.
  const std::string key = KeyOfCall(request, who_);
  v1::UndoAcceptResponse response;
  RETURN_IF_ERROR(Write([&](Database& database) {
    return AnswerOnce(database, key, absl::ToUnixMicros(absl::Now()), response, [&]() -> Status {
      ASSIGN_OR_RETURN(const int64_t count, UndoAcceptance(database, request));
      response.set_series_count(count);
      return OkStatus();
    });
  }));
  history_.log_.Info("drift acceptance undone",
                     {{"by", who_.name}, {"series", std::to_string(response.series_count())}});
  RETURN_IF_ERROR(RefreshDrifts(request.filter()));
  return response;
}

StatusOr<v1::ExpectFailuresResponse> CallerHistory::ExpectFailures(
    const v1::ExpectFailuresRequest& request) const {
  RETURN_IF_ERROR(CheckSizes(request));
  RETURN_IF_ERROR(history_.CatchUp());
  v1::ExpectFailuresResponse response;
  RETURN_IF_ERROR(Write([&](Database& database) -> Status {
    ASSIGN_OR_RETURN(response, precision::ExpectFailures(database, request));
    return OkStatus();
  }));
  return response;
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
