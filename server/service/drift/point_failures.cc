#include "server/service/drift/point_failures.h"

#include <algorithm>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "server/service/records/record.h"

namespace precision {
namespace {

// What did not pass at one build. Each id is the latest of its kind.
struct BuildFailures {
  int64_t errors = 0;
  int64_t crashes = 0;
  int64_t searches = 0;
  int64_t measured_searches = 0;  // Those whose ordinary trial is among a point's runs.
  int64_t strays = 0;             // Searches that did not learn their device.
  std::string search_id;
  std::string stray_id;
  std::string failure_id;
  std::string error_id;
};

enum Column { kBuild, kVerdict, kReportId, kCriteria, kDevice, kTrial, kRevision, kOrdinary };

// The column has the device of a search's ordinary trial, if that joined a series.
bool IsMeasured(const Row& row) {
  return !std::holds_alternative<std::monostate>(row.values[kOrdinary]);
}

// Rows come newest first.
void Count(const Row& row, const std::string& device, BuildFailures& failures) {
  const auto note = [&](std::string& id) {
    if (id.empty()) id = row.Text(kReportId);
  };
  if (row.Text(kDevice) != device && !IsMeasured(row)) {
    ++failures.strays;
    note(failures.stray_id);
  } else if (row.Real(kRevision)) {
    ++failures.searches;
    failures.measured_searches += IsMeasured(row) ? 1 : 0;
    note(failures.search_id);
  } else if (row.Integer(kVerdict) == v1::VERDICT_ERROR && row.Integer(kTrial) == kNoTrial) {
    ++failures.errors;
    note(failures.error_id);
  } else {
    failures.crashes += row.Text(kCriteria) == kCrashed ? 1 : 0;
    note(failures.failure_id);
  }
}

StatusOr<std::map<std::string, BuildFailures>> ReadFailures(Database& database,
                                                            const v1::Series& series) {
  ASSIGN_OR_RETURN(
      const Rows rows,
      database.Query(
          "SELECT build, verdict, report_id, criteria, device, trial, revision, CASE WHEN revision "
          "IS NOT NULL THEN (SELECT max(device) FROM reports AS ordinary WHERE ordinary.trial = 1 "
          "AND "
          "ordinary.search_id = reports.request_id AND ordinary.project = reports.project) END "
          "FROM reports WHERE verdict <> 1 AND project = ? AND branch = ? AND op = ? "
          "AND (device = ? OR (device = '' AND revision IS NOT NULL)) AND case_name = ? AND build "
          "<> '' AND trial <> 2 ORDER BY id DESC LIMIT ?",
          {series.project(), series.branch(), series.op(), series.device(), series.case_name(),
           2 * kMaxPoints}));
  std::map<std::string, BuildFailures> by_build;
  for (const Row& row : rows) {
    // A search that was lost after its ordinary trial may have no device but that trial's.
    if (row.Text(kDevice) == series.device() || !IsMeasured(row) ||
        row.Text(kOrdinary) == series.device())
      Count(row, series.device(), by_build[row.Text(kBuild)]);
  }
  return by_build;
}

void AddTo(v1::Series::Point& point, const BuildFailures& failures) {
  // A stray search can have been this device's only if that has no run of its own.
  const int64_t strays = point.runs() + failures.searches == 0 ? failures.strays : 0;
  const int64_t unmeasured =
      failures.crashes + failures.searches - failures.measured_searches + strays;
  const int64_t measured = std::max(point.failures(), failures.measured_searches);
  point.set_runs(std::max(point.runs(), measured) + unmeasured);
  point.set_failures(measured + unmeasured);
  point.set_errors(failures.errors);
  point.set_failed_report_id(failures.searches > 0  ? failures.search_id
                             : strays > 0           ? failures.stray_id
                             : point.failures() > 0 ? failures.failure_id
                                                    : failures.error_id);
}

}  // namespace

Status AddFailures(Database& database, const v1::Series& series, Points& points) {
  ASSIGN_OR_RETURN(auto by_build, ReadFailures(database, series));
  for (BuildPoint& point : points) {
    if (const auto own = by_build.extract(point.shown.build())) AddTo(point.shown, own.mapped());
  }
  Values keys;
  for (const auto& [build, failures] : by_build) {
    if (failures.errors + failures.crashes + failures.searches + failures.strays > 0)
      keys.emplace_back(KeyOf({series.project(), series.branch(), build}));
  }
  ASSIGN_OR_RETURN(const std::vector<KnownBuild> builds, ReadBuilds(database, keys));
  for (const KnownBuild& build : builds) {
    v1::Series::Point& added = points.emplace_back(BuildPoint{{}, build.place}).shown;
    added.set_build(build.name);
    *added.mutable_first_seen_time() = TimeUtil::MicrosecondsToTimestamp(build.place[1]);
    AddTo(added, by_build[build.name]);
    added.set_report_id(added.failed_report_id());
  }
  std::ranges::stable_sort(points, {}, &BuildPoint::place);
  return OkStatus();
}

}  // namespace precision
