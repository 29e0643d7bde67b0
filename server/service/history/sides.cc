#include "server/service/history/sides.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "server/core/report/presentation.h"
#include "server/service/history/reports.h"

namespace precision {
namespace {

constexpr int64_t kMaxReports = 200'000;
// The latest build is looked for among this many of the latest reports.
constexpr int64_t kRecentReports = 100'000;
constexpr int64_t kBatch = 200;

// Empty if no report names one.
StatusOr<std::string> LatestBuild(Database& database, const v1::ReportFilter& filter) {
  Conditions conditions = Matching(database, filter).And("build <> ''");
  conditions.values.emplace_back(kRecentReports);
  ASSIGN_OR_RETURN(const Rows rows,
                   database.Query("SELECT project, branch, build, max(id) FROM (SELECT id, "
                                  "project, branch, build FROM reports" +
                                      conditions.sql +
                                      " ORDER BY id DESC LIMIT ?) AS recent GROUP BY project, "
                                      "branch, build ORDER BY 4 DESC LIMIT 500",
                                  conditions.values));
  std::string latest;
  std::pair<int64_t, int64_t> highest = {INT64_MIN, 0};
  for (const Row& row : rows) {
    // The orders of two branches do not compare, so it keeps to the one that was checked last.
    if (row.Text(0) != rows[0].Text(0) || row.Text(1) != rows[0].Text(1)) continue;
    ASSIGN_OR_RETURN(const Rows build,
                     database.Query("SELECT build_order, position FROM builds WHERE key = ?",
                                    {KeyOf({row.Text(0), row.Text(1), row.Text(2)})}));
    if (build.empty() || std::pair(build[0].Integer(0), build[0].Integer(1)) < highest) continue;
    highest = {build[0].Integer(0), build[0].Integer(1)};
    latest = row.Text(2);
  }
  return latest;
}

StatusOr<std::string> WholeBuild(Database& database, const std::string& start) {
  if (start.size() < 7 || start.size() >= 40 || !std::ranges::all_of(start, absl::ascii_isxdigit))
    return start;
  ASSIGN_OR_RETURN(const Rows rows,
                   Conditions()
                       .Like(database, "build", start, false)
                       .Select(database, "SELECT DISTINCT build FROM builds", "ORDER BY build", 2));
  if (rows.empty() || rows[0].Text(0) == start) return start;
  if (rows.size() > 1)
    return Invalid("\"{}\" starts both {} and {}", start, rows[0].Text(0), rows[1].Text(0));
  return rows[0].Text(0);
}

void AddRun(const v1::CheckReport& report, bool passed, const std::string& summary,
            OutputRuns& runs) {
  if (!passed || !runs.failed) {
    runs.report_id = report.report_id();
    runs.summary = summary;
  }
  (passed ? runs.passed : runs.failed) = true;
  runs.device = report.subject().device();
  runs.build = ColumnText(report.subject().build());
}

// Reports come oldest first.
void AddReport(const v1::CheckReport& report, bool across_devices, Outputs& outputs) {
  const v1::Subject& subject = report.subject();
  const OutputKey of_case = {subject.project(), subject.op(),
                             across_devices ? "" : subject.device(), subject.case_name()};
  if (subject.found_by_search() && report.verdict() != v1::VERDICT_PASS)
    return AddRun(report, false, Headline(report), outputs[of_case]);
  // A check that could be judged makes up for earlier ones that could not.
  if (report.verdict() != v1::VERDICT_ERROR) outputs.erase(of_case);
  const bool dropped_failure =
      report.verdict() == v1::VERDICT_FAIL &&
      std::ranges::count(report.results(), v1::VERDICT_FAIL, &v1::PrecisionResult::verdict) == 0;
  if (report.verdict() == v1::VERDICT_ERROR || dropped_failure)
    AddRun(report, false, Headline(report), outputs[of_case]);
  for (const v1::PrecisionResult& result : report.results()) {
    const bool passed = result.verdict() == v1::VERDICT_PASS;
    if (result.verdict() == v1::VERDICT_ERROR || (passed && !result.has_criteria())) continue;
    OutputKey key = of_case;
    key[4] = result.output();
    key[5] = TypeText(result);
    OutputRuns& runs = outputs[key];
    AddRun(report, passed, result.summary(), runs);
    runs.criteria = result.criteria();
    runs.series = SeriesKeysOf(subject, result);
    runs.spelt_with_ending = SpeltWithEnding(result);
    if (result.actual().has_rmse()) runs.figures[0].Add(result.actual().rmse());
    if (result.has_tolerance_used()) runs.figures[1].Add(result.tolerance_used());
    if (result.actual().has_max_abs_error()) runs.figures[2].Add(result.actual().max_abs_error());
  }
}

}  // namespace

StatusOr<Outputs> ReadSide(Database& database, v1::ReportFilter filter, bool across_devices,
                           v1::Side& side) {
  if (side.ByteSizeLong() == 0) return Invalid("it names no run, build, branch or device");
  ASSIGN_OR_RETURN(*side.mutable_build(), WholeBuild(database, side.build()));
  if (!side.run_id().empty()) filter.set_run_id(side.run_id());
  if (!side.build().empty()) filter.set_build(side.build());
  if (!side.branch().empty()) filter.set_branch(side.branch());
  if (!side.device().empty()) filter.set_device(side.device());
  filter.clear_verdicts();
  filter.clear_search();
  if (filter.run_id().empty() && filter.build().empty()) {
    ASSIGN_OR_RETURN(*side.mutable_build(), LatestBuild(database, filter));
    filter.set_build(side.build());
  }
  const Conditions conditions = Matching(database, filter);
  ASSIGN_OR_RETURN(const Rows ids, conditions.Select(database, "SELECT id FROM reports",
                                                     "ORDER BY id", kMaxReports + 1));
  if (ids.empty()) return Error(StatusCode::kNotFound, "no report matches {}", SideText(side));
  if (std::ssize(ids) > kMaxReports)
    return OverLimit("it has over {} reports; compare one project or op at a time", kMaxReports);
  Outputs outputs;
  v1::CheckReport report;
  for (int64_t at = 0; at < std::ssize(ids); at += kBatch) {
    Values batch;
    for (int64_t i = at; i < at + kBatch; ++i)
      batch.emplace_back(ids[std::min(i, std::ssize(ids) - 1)].Integer(0));
    ASSIGN_OR_RETURN(
        const Rows bodies,
        database.Query(fmt::format("SELECT report FROM bodies WHERE id IN ({}) ORDER BY id",
                                   Join(std::vector<std::string>(kBatch, "?"))),
                       batch));
    for (const Row& body : bodies) {
      if (!report.ParseFromString(body.Text(0)))
        return absl::DataLossError("a stored report is damaged");
      AddReport(report, across_devices, outputs);
    }
  }
  return outputs;
}

void SpellAlike(Outputs& side, const Outputs& other) {
  for (const auto& [key, runs] : other) {
    OutputKey spelt = key;
    spelt[4] = runs.spelt_with_ending;
    if (side.contains(key) || other.contains(spelt)) continue;
    if (auto found = side.extract(spelt)) side[key] = std::move(found.mapped());
  }
}

}  // namespace precision
