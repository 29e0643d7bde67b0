#include "server/service/records/expectations.h"

#include <map>
#include <set>

#include "server/core/base/escape.h"
#include "server/service/database/upsert.h"
#include "server/service/records/search_rows.h"

namespace precision {
namespace {

constexpr const char* kSelectReports =
    "SELECT reports.request_id, project, report_id, reports.created, verdict, run_id, branch, op, "
    "case_name, revision FROM "
    "reports";
enum Column {
  kRequestId,
  kProject,
  kReportId,
  kCreated,
  kVerdict,
  kRunId,
  kBranch,
  kOp,
  kCaseName,
  kRevision
};

// The request ids that the reports of several projects have.
std::set<std::string> AmbiguousIds(const Rows& reports) {
  std::map<std::string_view, std::string_view> projects;
  std::set<std::string> ambiguous;
  for (const Row& row : reports) {
    if (projects.try_emplace(row.Text(kRequestId), row.Text(kProject)).first->second !=
        row.Text(kProject))
      ambiguous.insert(row.Text(kRequestId));
  }
  return ambiguous;
}

// Counts those that did not pass.
StatusOr<int64_t> Mark(Database& database, const Rows& reports) {
  // In the order of their keys, so that replicas take their locks in the same order.
  std::map<std::string, Values> marks;
  SearchRows searches(database);
  for (const Row& row : reports) {
    if (row.Integer(kVerdict) == v1::VERDICT_PASS) continue;
    marks[row.Text(kReportId)] = {row.Text(kReportId), row.Integer(kCreated),
                                  KeyOf({row.Text(kRunId), row.Text(kProject), row.Text(kBranch)})};
    if (!row.Real(kRevision)) continue;
    searches.Touch(
        SearchedCaseKey(row.Text(kProject), row.Text(kBranch), row.Text(kOp), row.Text(kCaseName)));
  }
  RETURN_IF_ERROR(database.Transaction([&]() -> Status {
    RETURN_IF_ERROR(database
                        .InsertMany("INSERT INTO expected", RowsOf(marks),
                                    "ON CONFLICT (request_id) DO UPDATE SET created = "
                                    "excluded.created, run = excluded.run")
                        .status());
    return searches.Finish();
  }));
  return std::ssize(marks);
}

}  // namespace

StatusOr<v1::ExpectFailuresResponse> ExpectFailures(Database& database,
                                                    const v1::ExpectFailuresRequest& request) {
  Values ids;
  for (const std::string& id :
       std::set(request.request_ids().begin(), request.request_ids().end())) {
    if (id.empty()) return Invalid("a request id is empty");
    ids.emplace_back(ColumnText(id));
  }
  const bool named = request.has_project();
  ASSIGN_OR_RETURN(
      const Rows reports,
      database.QueryIn(fmt::format("{} WHERE trial = 0 AND {}request_id", kSelectReports,
                                   named ? "project = ? AND " : ""),
                       ids, "", named ? Values{ColumnText(request.project())} : Values()));
  if (const std::set<std::string> ambiguous = AmbiguousIds(reports); !ambiguous.empty()) {
    return Invalid(
        "the request id \"{}\" is ambiguous, as several projects have it; name the project",
        Abbreviate(*ambiguous.begin(), 100));
  }
  ASSIGN_OR_RETURN(const int64_t count, Mark(database, reports));
  v1::ExpectFailuresResponse response;
  response.set_report_count(count);
  return response;
}

Status PinExpectedIds(Database& database) {
  const auto marked_by = [&](const char* condition) {
    return database.Query(fmt::format("{} JOIN expected ON {} WHERE verdict <> 1 AND run IS NULL",
                                      kSelectReports, condition));
  };
  // A token with projects has always marked reports.
  ASSIGN_OR_RETURN(const Rows own, marked_by("expected.request_id = report_id"));
  RETURN_IF_ERROR(Mark(database, own).status());
  ASSIGN_OR_RETURN(
      Rows shared,
      marked_by(
          "expected.request_id = reports.request_id AND expected.created >= reports.created"));
  const std::set<std::string> ambiguous = AmbiguousIds(shared);
  std::erase_if(shared, [&](const Row& row) { return ambiguous.contains(row.Text(kRequestId)); });
  RETURN_IF_ERROR(Mark(database, shared).status());
  return database.Execute("DELETE FROM expected WHERE run IS NULL");
}

}  // namespace precision
