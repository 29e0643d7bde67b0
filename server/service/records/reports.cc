#include "server/service/records/reports.h"

#include <algorithm>
#include <optional>

#include "server/core/base/numbers.h"
#include "server/service/records/expectations.h"

namespace precision {
namespace {

constexpr uint32_t kMaxPageSize = 1000;
constexpr int64_t kMaxPageBytes = 3 << 20;
constexpr int64_t kMaxGroups = 500;
constexpr int64_t kMaxBuildsOfRun = 20;
constexpr size_t kReportIdDigits = 32;

std::string ExpectedColumn(const std::string& table) {
  return fmt::format("CASE WHEN {} THEN 1 ELSE 0 END", IsExpected(table));
}

// The bodies are joined only to the rows that made the page.
StatusOr<Rows> SelectSummaries(Database& database, const Conditions& conditions,
                               const std::string& order, int64_t limit) {
  Values values = conditions.values;
  values.emplace_back(limit);
  return database.Query(fmt::format("SELECT id, size, report_id, created, verdict, project, "
                                    "branch, op, device, case_name, build, "
                                    "run_id, message, tolerance_used, {2} FROM (SELECT * FROM "
                                    "reports{0} ORDER BY {1} LIMIT ?) AS page "
                                    "JOIN bodies USING (id) ORDER BY {1}",
                                    conditions.sql, order, ExpectedColumn("page")),
                        values);
}

v1::ReportSummary ToSummary(const Row& row) {
  v1::ReportSummary summary;
  summary.set_report_id(row.Text(2));
  *summary.mutable_create_time() = TimeUtil::MicrosecondsToTimestamp(row.Integer(3));
  summary.set_verdict(static_cast<v1::Verdict>(row.Integer(4)));
  v1::Subject& subject = *summary.mutable_subject();
  subject.set_project(row.Text(5));
  subject.set_branch(row.Text(6));
  subject.set_op(row.Text(7));
  subject.set_device(row.Text(8));
  subject.set_case_name(row.Text(9));
  subject.set_build(row.Text(10));
  subject.set_run_id(row.Text(11));
  summary.set_message(row.Text(12));
  if (const auto used = row.Real(13)) summary.set_tolerance_used(*used);
  summary.set_expected(row.Integer(14) != 0);
  return summary;
}

v1::Tally ToTally(const Row& row, size_t first) {
  v1::Tally tally;
  tally.set_passes(row.Integer(first));
  tally.set_failures(row.Integer(first + 1));
  tally.set_errors(row.Integer(first + 2));
  return tally;
}

v1::Run::Group ToGroup(const Row& row) {
  v1::Run::Group group;
  group.set_op(row.Text(0));
  group.set_device(row.Text(1));
  *group.mutable_tally() = ToTally(row, 2);
  return group;
}

// A partial index serves only a query that repeats its condition.
Conditions OfRun(const std::string& run_id) {
  return Conditions().And("run_id <> '' AND trial = 0").Equal("run_id", run_id);
}

StatusOr<std::vector<std::string>> BuildsOfRun(Database& database, Conditions of_run) {
  ASSIGN_OR_RETURN(const Rows rows,
                   of_run.And("build <> ''")
                       .Select(database, "SELECT build FROM reports",
                               "GROUP BY build ORDER BY min(id)", kMaxBuildsOfRun));
  std::vector<std::string> builds;
  for (const Row& row : rows) builds.push_back(row.Text(0));
  return builds;
}

// The token is the id of the page's first report. Its row's number would tell a token that has some
// projects how many reports the others have.
StatusOr<Conditions> FromPageOn(Database& database, const v1::ListReportsRequest& request) {
  Conditions conditions = Matching(database, request.filter());
  const std::string& token = request.page_token();
  if (token.empty()) return conditions;
  ASSIGN_OR_RETURN(const Rows first, database.Query("SELECT id FROM reports WHERE report_id = ?",
                                                    {ColumnText(token)}));
  if (first.empty() && token.size() != kReportIdDigits)
    return Invalid("the page token is malformed");
  // If retention has deleted it, those before it have gone too.
  return conditions.And("id <= ?", {first.empty() ? 0 : first[0].Integer(0)});
}

// One row more than the page holds, if there is one.
StatusOr<Rows> SelectPage(Database& database, const v1::ListReportsRequest& request) {
  ASSIGN_OR_RETURN(const Conditions conditions, FromPageOn(database, request));
  return SelectSummaries(database, conditions, "id DESC",
                         PageSize(request.page_size(), kMaxPageSize) + 1);
}

Status ParseBody(const Row& row, bool expected, v1::CheckReport& report) {
  if (!report.ParseFromString(row.Text(0)))
    return absl::DataLossError("a stored report is damaged");
  report.set_storage(v1::CheckReport::STORAGE_STORED);
  report.set_expected(expected);
  if (expected) report.add_notes("its test expected this, so it fails no run and no comparison");
  return OkStatus();
}

Conditions TalliesOf(const v1::ReportFilter& filter, int64_t span) {
  const int64_t since = ToMicros(filter.since());
  const int64_t until = filter.has_until() ? ToMicros(filter.until()) : INT64_MAX;
  return Conditions()
      .And("span = ? AND start >= ? AND start < ?", {span, since - since % span, until})
      .Subject(filter);
}

// A condition on the table of runs: one of the run's checks matches.
Conditions HasCheck(const Database& database, const v1::ReportFilter& filter) {
  Conditions checks = Matching(database, filter);
  checks.And(
      "run_id <> '' AND run_id = runs.run_id AND project = runs.project AND branch = runs.branch");
  checks.sql = "EXISTS (SELECT 1 FROM reports" + checks.sql + ")";
  return checks;
}

void AddBuildOfRun(const Database& database, const v1::ReportFilter& filter, Conditions& runs) {
  if (filter.build().empty()) return;
  v1::ReportFilter build;
  build.set_build(filter.build());
  build.set_search(Searches(filter, "build"));
  // Most runs have one build, which their own row has.
  const Conditions own = Conditions{"mixed = 0", {}}.Named(database, build, "build", build.build());
  Conditions any = HasCheck(database, build);
  any.values.insert(any.values.begin(), own.values.begin(), own.values.end());
  runs.And(fmt::format("(({}) OR (mixed <> 0 AND {}))", own.sql, any.sql), any.values);
}

void AddVerdictOfRun(const v1::ReportFilter& filter, Conditions& runs) {
  if (filter.verdicts().empty()) return;
  // This is VerdictOfRun.
  const std::string failed =
      "failures + errors > (SELECT count(*) FROM expected WHERE expected.run = runs.key)";
  if (std::ranges::count(filter.verdicts(), v1::VERDICT_PASS) == 0) runs.And(failed);
  if (std::ranges::count(filter.verdicts(), v1::VERDICT_FAIL) == 0) runs.And("NOT " + failed);
}

}  // namespace

Conditions Matching(const Database& database, const v1::ReportFilter& filter) {
  return MatchingWithTrials(database, filter).And("trial = 0");
}

Conditions MatchingWithTrials(const Database& database, const v1::ReportFilter& filter) {
  Conditions conditions;
  if (!filter.run_id().empty() && !Searches(filter, "run_id")) conditions.And("run_id <> ''");
  conditions.Subject(filter).Case(database, filter).Equal("request_id", filter.request_id());
  conditions.Named(database, filter, "run_id", filter.run_id());
  conditions.Named(database, filter, "build", filter.build());
  if (filter.has_since()) conditions.And("created >= ?", {ToMicros(filter.since())});
  if (filter.has_until()) conditions.And("created < ?", {ToMicros(filter.until())});
  for (const int verdict : {v1::VERDICT_PASS, v1::VERDICT_FAIL, v1::VERDICT_ERROR}) {
    if (!filter.verdicts().empty() && std::ranges::count(filter.verdicts(), verdict) == 0) {
      conditions.And(fmt::format("verdict <> {}", verdict));
    }
  }
  return conditions;
}

StatusOr<int64_t> CountReports(Database& database, const v1::ListReportsRequest& request,
                               int64_t most) {
  ASSIGN_OR_RETURN(Conditions conditions, FromPageOn(database, request));
  conditions.values.emplace_back(most);
  ASSIGN_OR_RETURN(const Rows rows, database.Query("SELECT count(*) FROM (SELECT 1 FROM reports" +
                                                       conditions.sql + " LIMIT ?) AS counted",
                                                   conditions.values));
  return rows[0].Integer(0);
}

Status KeepTensors(Database& database, const v1::KeptTensors& kept) {
  ASSIGN_OR_RETURN(const Rows rows, database.Query("SELECT id FROM reports WHERE report_id = ?",
                                                   {ColumnText(kept.report_id())}));
  if (rows.empty())
    return Error(StatusCode::kNotFound, "no report has the id \"{}\"", kept.report_id());
  if (kept.ByteSizeLong() > kMaxPageBytes)
    return OverLimit("the request to keep is over {} bytes", kMaxPageBytes);
  return database.Execute("INSERT INTO kept VALUES (?, ?) ON CONFLICT DO NOTHING",
                          {rows[0].Integer(0), Blob{kept.request().SerializeAsString()}});
}

StatusOr<v1::KeptTensors> GetKeptTensors(Database& database, const v1::GetReportRequest& request) {
  ASSIGN_OR_RETURN(
      const Rows rows,
      database.Query("SELECT request FROM reports JOIN kept USING (id) WHERE report_id = ?",
                     {ColumnText(request.report_id())}));
  if (rows.empty()) {
    return Error(StatusCode::kNotFound,
                 "no tensors were kept for the report \"{}\"; check with --keep-failures",
                 request.report_id());
  }
  v1::KeptTensors kept;
  kept.set_report_id(request.report_id());
  if (!kept.mutable_request()->ParseFromString(rows[0].Text(0)))
    return absl::DataLossError("a kept request is damaged");
  return kept;
}

StatusOr<v1::CheckReport> GetReport(Database& database, const v1::GetReportRequest& request) {
  ASSIGN_OR_RETURN(
      const Rows rows,
      database.Query(
          fmt::format("SELECT report, {} FROM reports JOIN bodies USING (id) WHERE report_id = ?",
                      ExpectedColumn("reports")),
          {ColumnText(request.report_id())}));
  if (rows.empty())
    return Error(StatusCode::kNotFound, "no report has the id \"{}\"", request.report_id());
  v1::CheckReport report;
  RETURN_IF_ERROR(ParseBody(rows[0], rows[0].Integer(1) != 0, report));
  return report;
}

StatusOr<std::optional<SummedReport>> ReportInRow(Database& database, int64_t id) {
  ASSIGN_OR_RETURN(const Rows rows,
                   SelectSummaries(database, Conditions().And("id = ?", {id}), "id", 1));
  ASSIGN_OR_RETURN(const Rows body, database.Query("SELECT report FROM bodies WHERE id = ?", {id}));
  if (rows.empty() || body.empty()) return std::nullopt;
  SummedReport stored{ToSummary(rows[0]), {}};
  RETURN_IF_ERROR(ParseBody(body[0], stored.summary.expected(), stored.report));
  return stored;
}

StatusOr<v1::ListReportsResponse> ListReports(Database& database,
                                              const v1::ListReportsRequest& request) {
  ASSIGN_OR_RETURN(const Rows rows, SelectPage(database, request));
  v1::ListReportsResponse page;
  int64_t bytes = 0;
  for (const Row& row : rows) {
    bytes += row.Integer(1);
    if (page.reports_size() == PageSize(request.page_size(), kMaxPageSize) ||
        (bytes > kMaxPageBytes && !page.reports().empty())) {
      page.set_next_page_token(row.Text(2));
      break;
    }
    ASSIGN_OR_RETURN(const Rows body,
                     database.Query("SELECT report FROM bodies WHERE id = ?", {row.Integer(0)}));
    if (!body.empty())
      RETURN_IF_ERROR(ParseBody(body[0], row.Integer(14) != 0, *page.add_reports()));
  }
  return page;
}

StatusOr<SummaryPage> ListSummaries(Database& database, const v1::ListReportsRequest& request) {
  ASSIGN_OR_RETURN(Rows rows, SelectPage(database, request));
  SummaryPage page;
  if (std::ssize(rows) > PageSize(request.page_size(), kMaxPageSize)) {
    page.next_page_token = rows.back().Text(2);
    rows.pop_back();
  }
  std::ranges::transform(rows, std::back_inserter(page.summaries), ToSummary);
  return page;
}

StatusOr<v1::Run> GetRun(Database& database, const v1::GetRunRequest& request) {
  ASSIGN_OR_RETURN(v1::Run run, GetWholeRun(database, request));
  while (run.groups_size() > kMaxGroups) run.mutable_groups()->RemoveLast();
  return run;
}

StatusOr<v1::Run> GetWholeRun(Database& database, const v1::GetRunRequest& request) {
  if (request.run_id().empty()) return Invalid("the run id is empty");
  Conditions of_run = OfRun(request.run_id());
  if (request.has_project()) of_run.And("project = ?", {ColumnText(request.project())});
  if (request.has_branch()) of_run.And("branch = ?", {ColumnText(request.branch())});
  ASSIGN_OR_RETURN(
      const Rows groups,
      of_run.Select(
          database,
          "SELECT op, device, count(*) FILTER (WHERE verdict = 1), count(*) FILTER (WHERE "
          "verdict = 2), count(*) FILTER (WHERE verdict = 3), min(created), max(created) "
          "FROM reports",
          "GROUP BY op, device ORDER BY count(*) FILTER (WHERE verdict <> 1) DESC, op, device",
          INT64_MAX));
  if (groups.empty())
    return Error(StatusCode::kNotFound, "no report has the run id \"{}\"", request.run_id());
  v1::Run run;
  run.set_run_id(request.run_id());
  v1::Tally& total = *run.mutable_tally();
  int64_t start = INT64_MAX;
  int64_t end = 0;
  for (const Row& row : groups) {
    *run.add_groups() = ToGroup(row);
    AddTally(ToTally(row, 2), total);
    start = std::min(start, row.Integer(5));
    end = std::max(end, row.Integer(6));
  }
  ASSIGN_OR_RETURN(
      const Rows expected,
      Conditions(of_run).And(IsExpected()).Select(database, "SELECT count(*) FROM reports", "", 1));
  total.set_expected(expected[0].Integer(0));
  run.set_verdict(VerdictOfRun(total));
  ASSIGN_OR_RETURN(const std::vector<std::string> builds, BuildsOfRun(database, of_run));
  run.mutable_builds()->Add(builds.begin(), builds.end());
  *run.mutable_start_time() = TimeUtil::MicrosecondsToTimestamp(start);
  *run.mutable_end_time() = TimeUtil::MicrosecondsToTimestamp(end);
  ASSIGN_OR_RETURN(
      const Rows failures,
      SelectSummaries(database, Conditions(of_run).And("verdict <> 1 AND NOT " + IsExpected()),
                      "id DESC", 100));
  for (const Row& row : failures) *run.add_failures() = ToSummary(row);
  ASSIGN_OR_RETURN(
      const Rows nearest,
      SelectSummaries(database, Conditions(of_run).And("verdict = 1 AND tolerance_used > 0"),
                      "tolerance_used DESC, id", 10));
  for (const Row& row : nearest) *run.add_nearest() = ToSummary(row);
  return run;
}

void AddTally(const v1::Tally& part, v1::Tally& total) {
  total.set_passes(total.passes() + part.passes());
  total.set_failures(total.failures() + part.failures());
  total.set_errors(total.errors() + part.errors());
}

StatusOr<std::vector<Period>> TallyByTime(Database& database, const v1::ReportFilter& filter,
                                          int64_t span) {
  ASSIGN_OR_RETURN(
      const Rows rows,
      TalliesOf(filter, span)
          .Select(database, "SELECT start, sum(passes), sum(failures), sum(errors) FROM tallies",
                  "GROUP BY start ORDER BY start", INT64_MAX));
  std::vector<Period> periods;
  for (const Row& row : rows) periods.push_back({row.Integer(0), ToTally(row, 1)});
  return periods;
}

StatusOr<std::vector<v1::Run::Group>> TallyByOpAndDevice(Database& database,
                                                         const v1::ReportFilter& filter,
                                                         int64_t span) {
  ASSIGN_OR_RETURN(
      const Rows rows,
      TalliesOf(filter, span)
          .Select(
              database, "SELECT op, device, sum(passes), sum(failures), sum(errors) FROM tallies",
              "GROUP BY op, device ORDER BY sum(failures + errors) DESC, op, device", INT64_MAX));
  std::vector<v1::Run::Group> groups;
  std::ranges::transform(rows, std::back_inserter(groups), ToGroup);
  return groups;
}

StatusOr<RunPage> RecentRuns(Database& database, const v1::ReportFilter& filter, int64_t size,
                             const std::string& token) {
  v1::ReportFilter whole;
  whole.set_project(filter.project());
  whole.set_branch(filter.branch());
  v1::ReportFilter part;
  part.set_op(filter.op());
  part.set_device(filter.device());
  for (const std::string& field : filter.unnamed())
    (field == "project" || field == "branch" ? whole : part).add_unnamed(field);
  Conditions conditions =
      Conditions().Subject(whole).Named(database, filter, "run_id", filter.run_id());
  if (filter.has_since()) conditions.And("ended >= ?", {ToMicros(filter.since())});
  if (filter.has_until()) conditions.And("started < ?", {ToMicros(filter.until())});
  if (part.ByteSizeLong() > 0) {
    const Conditions has = HasCheck(database, part);
    conditions.And(has.sql, has.values);
  }
  AddBuildOfRun(database, filter, conditions);
  AddVerdictOfRun(filter, conditions);
  // A run's start never changes, so a page that begins at one neither repeats nor misses any.
  if (!token.empty()) {
    const std::vector<std::string_view> parts = Split(token, '-');
    const std::optional<int64_t> started = ParseInteger(parts[0]);
    if (!started || parts.size() != 2) return Invalid("the page token is malformed");
    conditions.And("(started, key) <= (?, ?)", {*started, ColumnText(parts[1])});
  }
  ASSIGN_OR_RETURN(Rows rows,
                   conditions.Select(database,
                                     "SELECT run_id, project, branch, build, started, "
                                     "passes, failures, errors, key, mixed, (SELECT count(*) FROM "
                                     "expected WHERE expected.run = runs.key) FROM runs",
                                     "ORDER BY started DESC, key DESC", size + 1));
  RunPage page;
  if (std::ssize(rows) > size) {
    page.next_page_token = fmt::format("{}-{}", rows.back().Integer(4), rows.back().Text(8));
    rows.pop_back();
  }
  for (const Row& row : rows) {
    RunLine& run = page.runs.emplace_back(RunLine{
        row.Text(0), row.Text(1), row.Text(2), {row.Text(3)}, row.Integer(4), ToTally(row, 5)});
    run.tally.set_expected(row.Integer(10));
    if (row.Integer(9) == 0) continue;
    ASSIGN_OR_RETURN(
        run.builds,
        BuildsOfRun(
            database,
            OfRun(run.run_id).And("project = ? AND branch = ?", {run.project, run.branch})));
  }
  return page;
}

StatusOr<Suggestions> RecentNames(Database& database) {
  constexpr int64_t kRecentCells = 10'000;
  constexpr size_t kMaxNames = 500;
  ASSIGN_OR_RETURN(const Rows rows,
                   database.Query("SELECT DISTINCT project, branch, op, device FROM (SELECT * FROM "
                                  "tallies WHERE span = ? ORDER BY start DESC LIMIT ?) AS recent",
                                  {kDayMicros, kRecentCells}));
  Suggestions names;
  for (const Row& row : rows) {
    size_t column = 0;
    for (const char* const field : {"project", "branch", "op", "device"}) {
      const std::string& name = row.Text(column++);
      if (!name.empty() && names[field].size() < kMaxNames) names[field].insert(name);
    }
  }
  return names;
}

}  // namespace precision
