#include "server/service/drift/flaky.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "server/core/tensor/shape_message.h"
#include "server/service/drift/turning.h"
#include "server/service/records/expectations.h"
#include "server/service/records/reports.h"

namespace precision {
namespace {

constexpr uint32_t kMaxPageSize = 250;

// The reports `run` of the case and build that a row of the table in the braces has. The starts of
// the names find them in the index reports_by_case.
constexpr std::string_view kOfCase =
    "run.build <> '' AND substr(run.build, 1, 100) = substr({0}.build, 1, 100) AND substr(run.op, "
    "1, 100) = substr({0}.op, 1, 100) AND substr(run.case_name, 1, 300) = substr({0}.case_name, 1, "
    "300) AND run.build = {0}.build AND run.op = {0}.op AND run.case_name = {0}.case_name AND "
    "run.project = {0}.project AND run.branch = {0}.branch AND run.device = {0}.device";

// Some checks of one case at one build.
struct Runs {
  int64_t count = 0;
  int64_t latest = 0;  // Its row.
  std::optional<int64_t> first_in_time;

  void Add(const Runs& more) {
    count += more.count;
    latest = std::max(latest, more.latest);
    if (more.first_in_time)
      first_in_time = std::min(first_in_time.value_or(INT64_MAX), *more.first_in_time);
  }
};

// A case at a build where it both passed and failed, though perhaps not under the same criteria.
struct Suspect {
  v1::Flaky flaky;
  // By CriteriaKey.
  std::map<std::string, Runs, std::less<>> passes;
  std::map<std::string, Runs, std::less<>> failures;
  // The rows of the two reports to show.
  int64_t passed = 0;
  int64_t failed = 0;
  std::string place;  // It sorts in the reverse order of the list, and so serves as a page's token.
};

std::string CaseKey(const v1::Flaky& flaky) {
  const v1::Series& of = flaky.series();
  return KeyOf({of.project(), of.branch(), of.op(), of.device(), of.case_name()});
}

std::string Place(const v1::Flaky& flaky) {
  return fmt::format("{:020}-{}", ToMicros(flaky.time()), KeyOf({CaseKey(flaky), flaky.build()}));
}

// It is empty if retention has just deleted it.
StatusOr<v1::CheckReport> ReportAt(Database& database, int64_t row) {
  ASSIGN_OR_RETURN(const Rows rows,
                   database.Query("SELECT report FROM bodies WHERE id = ?", {row}));
  v1::CheckReport report;
  if (rows.empty() || report.ParseFromString(rows[0].Text(0))) return report;
  return absl::DataLossError("a stored report is damaged");
}

// Over the table of reports.
Conditions CasesMatching(const Database& database, const v1::SeriesFilter& filter) {
  Conditions cases = Conditions().Subject(filter).Case(database, filter);
  if (!filter.series_id().empty()) {
    cases.And(
        "(project, branch, op, device, case_name) IN (SELECT project, branch, op, device, "
        "case_name FROM series WHERE key = ?)",
        {ColumnText(filter.series_id())});
  }
  return cases;
}

// A row for each case, build, criteria and outcome. A report that was stored without its criteria
// has a row to itself.
StatusOr<Rows> SelectRuns(Database& database, const v1::ListFlakyRequest& request) {
  const Values time = {request.has_since() ? ToMicros(request.since()) : INT64_MIN,
                       request.has_until() ? ToMicros(request.until()) : INT64_MAX};
  Conditions failed = CasesMatching(database, request.filter());
  failed.And("verdict <> 1 AND build <> '' AND created >= ? AND created < ?", time);
  failed.And(fmt::format("EXISTS (SELECT 1 FROM reports AS run WHERE run.verdict = 1 AND {})",
                         fmt::format(kOfCase, "reports")));
  failed.values.insert(failed.values.begin(), time.begin(), time.end());
  // CROSS JOIN makes SQLite start from the few failures.
  return database.Query(
      fmt::format(
          "SELECT run.project, run.branch, run.op, run.device, run.case_name, run.build, "
          "run.verdict, run.criteria, CASE WHEN run.criteria IS NULL THEN run.id END, count(*), "
          "max(run.id), min(run.created) FILTER (WHERE run.created >= ? AND run.created < ?) FROM "
          "(SELECT DISTINCT project, branch, op, device, case_name, build FROM reports{}) AS "
          "failed "
          "CROSS JOIN reports AS run WHERE {} AND NOT {} GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9",
          failed.sql, fmt::format(kOfCase, "failed"), IsExpected("run")),
      failed.values);
}

StatusOr<std::vector<Suspect>> FindSuspects(Database& database,
                                            const v1::ListFlakyRequest& request) {
  ASSIGN_OR_RETURN(const Rows rows, SelectRuns(database, request));
  std::map<std::string, size_t> places;
  std::vector<Suspect> suspects;
  for (const Row& row : rows) {
    const auto [place, added] = places.try_emplace(
        KeyOf({row.Text(0), row.Text(1), row.Text(2), row.Text(3), row.Text(4), row.Text(5)}),
        suspects.size());
    if (added) {
      v1::Flaky& flaky = suspects.emplace_back().flaky;
      v1::Series& of = *flaky.mutable_series();
      of.set_project(row.Text(0));
      of.set_branch(row.Text(1));
      of.set_op(row.Text(2));
      of.set_device(row.Text(3));
      of.set_case_name(row.Text(4));
      flaky.set_build(row.Text(5));
    }
    std::string criteria = row.Text(7);
    if (const int64_t alone = row.Integer(8); alone != 0) {
      ASSIGN_OR_RETURN(const v1::CheckReport report, ReportAt(database, alone));
      criteria = CriteriaKey(report);
    }
    if (criteria == kSearched) continue;
    if (criteria == kCrashed) criteria = kAnyCriteria;
    Suspect& suspect = suspects[place->second];
    (row.Integer(6) == v1::VERDICT_PASS ? suspect.passes : suspect.failures)[criteria].Add(
        {row.Integer(9), row.Integer(10),
         row.Real(11) ? std::optional(row.Integer(11)) : std::nullopt});
  }
  return suspects;
}

// Fills in its counts and its time. False if it was not flaky in the time that was asked for.
bool Settle(Suspect& suspect) {
  const bool uncompared = suspect.failures.contains(kAnyCriteria);
  Runs passes;
  for (const auto& [criteria, runs] : suspect.passes) {
    if (uncompared || suspect.failures.contains(criteria)) passes.Add(runs);
  }
  Runs failures;
  for (const auto& [criteria, runs] : suspect.failures) {
    const auto passed = suspect.passes.find(criteria);
    if (criteria != kAnyCriteria && passed == suspect.passes.end()) continue;
    failures.Add(runs);
    if (runs.latest == failures.latest)
      suspect.passed = criteria == kAnyCriteria ? passes.latest : passed->second.latest;
  }
  if (passes.count == 0 || !failures.first_in_time) return false;
  suspect.failed = failures.latest;
  suspect.flaky.set_runs(passes.count + failures.count);
  suspect.flaky.set_failures(failures.count);
  *suspect.flaky.mutable_time() = TimeUtil::MicrosecondsToTimestamp(*failures.first_in_time);
  suspect.place = Place(suspect.flaky);
  return true;
}

// `found` is newest first.
std::vector<Suspect> LatestOfEachCase(std::vector<Suspect> found) {
  std::map<std::string, int64_t> builds;
  std::vector<Suspect> latest;
  for (Suspect& one : found) {
    if (++builds[CaseKey(one.flaky)] == 1) latest.push_back(std::move(one));
  }
  for (Suspect& one : latest) one.flaky.set_build_count(builds[CaseKey(one.flaky)]);
  return latest;
}

StatusOr<std::vector<Suspect>> FlakyAtOneBuild(Database& database,
                                               const v1::ListFlakyRequest& request) {
  ASSIGN_OR_RETURN(std::vector<Suspect> suspects, FindSuspects(database, request));
  std::vector<Suspect> found;
  for (Suspect& suspect : suspects) {
    if (Settle(suspect)) found.push_back(std::move(suspect));
  }
  std::ranges::sort(found, std::greater(), &Suspect::place);
  return request.by_case() ? LatestOfEachCase(std::move(found)) : std::move(found);
}

StatusOr<std::vector<Suspect>> Turning(Database& database, const v1::ListFlakyRequest& request) {
  ASSIGN_OR_RETURN(std::vector<TurningCase> cases,
                   FindTurning(database, CasesMatching(database, request.filter()), request));
  std::vector<Suspect> found;
  for (TurningCase& one : cases) {
    Suspect& suspect = found.emplace_back();
    suspect.place = Place(one.flaky);
    suspect.flaky = std::move(one.flaky);
    suspect.passed = one.passed;
    suspect.failed = one.failed;
  }
  std::ranges::sort(found, std::greater(), &Suspect::place);
  return found;
}

Status AddReports(Database& database, Suspect& suspect) {
  ASSIGN_OR_RETURN(const Rows passed,
                   database.Query("SELECT report_id FROM reports WHERE id = ?", {suspect.passed}));
  if (!passed.empty()) suspect.flaky.set_passed_report_id(passed[0].Text(0));
  ASSIGN_OR_RETURN(const v1::CheckReport failed, ReportAt(database, suspect.failed));
  suspect.flaky.set_failed_report_id(failed.report_id());
  const auto result =
      std::ranges::find(failed.results(), v1::VERDICT_FAIL, &v1::PrecisionResult::verdict);
  if (result == failed.results().end() || IsUncompared(*result)) return OkStatus();
  v1::Series& series = *suspect.flaky.mutable_series();
  series.set_series_id(SeriesKey(failed.subject(), *result, result->output()));
  series.set_output(ColumnText(result->output()));
  series.set_shape(ShapeText(ToDims(result->shape())));
  series.set_dtype(result->dtype());
  series.set_standard(result->criteria().standard());
  return OkStatus();
}

}  // namespace

StatusOr<v1::ListFlakyResponse> ListFlaky(Database& database, const v1::ListFlakyRequest& request) {
  const std::string& token = request.page_token();
  if (!token.empty() && token.size() != Place({}).size())
    return Invalid("the page token is malformed");
  ASSIGN_OR_RETURN(std::vector<Suspect> found,
                   (request.turning() ? Turning : FlakyAtOneBuild)(database, request));
  v1::ListFlakyResponse page;
  page.set_total_count(std::ssize(found));
  for (Suspect& one : found) {
    if (!token.empty() && one.place > token) continue;
    if (page.flaky_size() == PageSize(request.page_size(), kMaxPageSize)) {
      page.set_next_page_token(one.place);
      break;
    }
    RETURN_IF_ERROR(AddReports(database, one));
    *page.add_flaky() = std::move(one.flaky);
  }
  return page;
}

}  // namespace precision
