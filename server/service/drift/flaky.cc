#include "server/service/drift/flaky.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "server/service/drift/series.h"
#include "server/service/records/expectations.h"
#include "server/service/records/reports.h"

namespace precision {
namespace {

constexpr uint32_t kMaxPageSize = 250;

// The reports of one case at one build, whose six parts fill the braces. The starts of the names
// find them in the index reports_by_case.
constexpr std::string_view kOfCase =
    "run.build <> '' AND substr(run.build, 1, 100) = substr({0}, 1, 100) AND substr(run.op, 1, "
    "100) "
    "= substr({1}, 1, 100) AND substr(run.case_name, 1, 300) = substr({2}, 1, 300) AND run.build = "
    "{0} AND run.op = {1} AND run.case_name = {2} AND run.project = {3} AND run.branch = {4} AND "
    "run.device = {5}";

std::string CaseKey(const v1::Flaky& flaky) {
  const v1::Series& of = flaky.series();
  return KeyOf({of.project(), of.branch(), of.op(), of.device(), of.case_name()});
}

// The text sorts in the reverse order of the list, and so serves as a page's token.
std::string Place(const v1::Flaky& flaky) {
  return fmt::format("{:020}-{}", ToMicros(flaky.time()),
                     KeyOf({CaseKey(flaky), flaky.series().series_id(), flaky.build()}));
}

void Limit(const v1::ListFlakyRequest& request, const std::string& column, Conditions& conditions) {
  if (request.has_since()) conditions.And(column + " >= ?", {ToMicros(request.since())});
  if (request.has_until()) conditions.And(column + " < ?", {ToMicros(request.until())});
}

StatusOr<std::vector<v1::Flaky>> FlakyOutputs(Database& database,
                                              const v1::ListFlakyRequest& request) {
  Conditions conditions =
      Matching(database, request.filter())
          .And("failures > 0 AND failures < runs AND series.key = points.series");
  Limit(request, "updated", conditions);
  // CROSS JOIN makes SQLite start from the few flaky points.
  ASSIGN_OR_RETURN(
      const Rows rows,
      conditions.Select(
          database,
          "SELECT key, project, branch, op, device, case_name, output, shape, dtype, standard, "
          "(SELECT builds.build FROM builds WHERE builds.key = points.build), runs, failures, "
          "updated FROM points CROSS JOIN series",
          "", INT64_MAX));
  std::vector<v1::Flaky> found;
  for (const Row& row : rows) {
    v1::Flaky& flaky = found.emplace_back();
    SetIdentity(row, *flaky.mutable_series());
    flaky.set_build(row.Text(10));
    flaky.set_runs(row.Integer(11));
    flaky.set_failures(row.Integer(12));
    *flaky.mutable_time() = TimeUtil::MicrosecondsToTimestamp(row.Integer(13));
  }
  return found;
}

// A check that could not compare its tensors shares no series with a pass, yet is flaky beside one.
// Other failures in another series are of other outputs, criteria or inputs, and are not flaky.
bool CouldNotCompare(const v1::CheckReport& report) {
  const auto is_uncompared = [](const v1::PrecisionResult& result) {
    return std::ranges::any_of(result.findings(), [](const v1::Finding& finding) {
      return finding.outcome() == v1::Finding::OUTCOME_VIOLATED &&
             (finding.rule() == "shape" || finding.rule() == "missing");
    });
  };
  return !report.subject().found_by_search() &&
         (report.verdict() == v1::VERDICT_ERROR ||
          std::ranges::any_of(report.results(), is_uncompared));
}

Status AddUncompared(Database& database, const v1::ListFlakyRequest& request,
                     std::vector<v1::Flaky>& found) {
  if (!request.filter().series_id().empty()) return OkStatus();
  std::set<std::pair<std::string, std::string>> known;
  for (const v1::Flaky& flaky : found) known.emplace(CaseKey(flaky), flaky.build());
  Conditions conditions = Conditions().Subject(request.filter()).Case(database, request.filter());
  conditions.And("verdict <> 1 AND build <> ''").And(kNotExpected);
  conditions.And(
      fmt::format("EXISTS (SELECT 1 FROM reports AS run WHERE run.verdict = 1 AND {})",
                  fmt::format(kOfCase, "reports.build", "reports.op", "reports.case_name",
                              "reports.project", "reports.branch", "reports.device")));
  Limit(request, "created", conditions);
  ASSIGN_OR_RETURN(const Rows rows,
                   conditions.Select(database,
                                     "SELECT report_id, project, branch, op, device, case_name, "
                                     "build, created FROM reports",
                                     "ORDER BY id DESC", INT64_MAX));
  for (const Row& row : rows) {
    v1::Flaky flaky;
    v1::Series& of = *flaky.mutable_series();
    of.set_project(row.Text(1));
    of.set_branch(row.Text(2));
    of.set_op(row.Text(3));
    of.set_device(row.Text(4));
    of.set_case_name(row.Text(5));
    flaky.set_build(row.Text(6));
    *flaky.mutable_time() = TimeUtil::MicrosecondsToTimestamp(row.Integer(7));
    if (known.contains({CaseKey(flaky), flaky.build()})) continue;
    v1::GetReportRequest failure;
    failure.set_report_id(row.Text(0));
    const StatusOr<v1::CheckReport> report = GetReport(database, failure);
    if (!absl::IsNotFound(report.status())) RETURN_IF_ERROR(report.status());
    if (!report.ok() || !CouldNotCompare(*report)) continue;
    known.emplace(CaseKey(flaky), flaky.build());
    found.push_back(std::move(flaky));
  }
  return OkStatus();
}

// `found` is newest first.
std::vector<v1::Flaky> LatestOfEachCase(std::vector<v1::Flaky> found) {
  std::map<std::string, std::set<std::string>> builds;
  std::vector<v1::Flaky> latest;
  for (v1::Flaky& flaky : found) {
    std::set<std::string>& its = builds[CaseKey(flaky)];
    const bool first = its.empty();
    its.insert(flaky.build());
    if (first) latest.push_back(std::move(flaky));
  }
  for (v1::Flaky& flaky : latest) flaky.set_build_count(std::ssize(builds[CaseKey(flaky)]));
  return latest;
}

Status AddReports(Database& database, v1::Flaky& flaky) {
  const v1::Series& of = flaky.series();
  ASSIGN_OR_RETURN(
      const Rows rows,
      database.Query("SELECT verdict, report_id FROM reports AS run WHERE " +
                         fmt::format(kOfCase, "?", "?", "?", "?", "?", "?") + " ORDER BY created",
                     {flaky.build(), of.op(), of.case_name(), flaky.build(), of.op(),
                      of.case_name(), of.project(), of.branch(), of.device()}));
  int64_t failures = 0;
  for (const Row& row : rows) {
    const bool passed = row.Integer(0) == v1::VERDICT_PASS;
    passed ? flaky.set_passed_report_id(row.Text(1)) : flaky.set_failed_report_id(row.Text(1));
    failures += passed ? 0 : 1;
  }
  if (of.series_id().empty()) {
    flaky.set_runs(std::ssize(rows));
    flaky.set_failures(failures);
  }
  return OkStatus();
}

}  // namespace

StatusOr<v1::ListFlakyResponse> ListFlaky(Database& database, const v1::ListFlakyRequest& request) {
  const std::string& token = request.page_token();
  if (!token.empty() && token.size() != Place({}).size())
    return Invalid("the page token is malformed");
  ASSIGN_OR_RETURN(std::vector<v1::Flaky> found, FlakyOutputs(database, request));
  RETURN_IF_ERROR(AddUncompared(database, request, found));
  std::ranges::sort(found, [](const v1::Flaky& one, const v1::Flaky& other) {
    return one.time() != other.time() ? one.time() > other.time() : Place(one) > Place(other);
  });
  if (request.by_case()) found = LatestOfEachCase(std::move(found));
  v1::ListFlakyResponse page;
  page.set_total_count(std::ssize(found));
  for (v1::Flaky& flaky : found) {
    if (!token.empty() && Place(flaky) > token) continue;
    if (page.flaky_size() == PageSize(request.page_size(), kMaxPageSize)) {
      page.set_next_page_token(Place(flaky));
      break;
    }
    RETURN_IF_ERROR(AddReports(database, flaky));
    *page.add_flaky() = std::move(flaky);
  }
  return page;
}

}  // namespace precision
