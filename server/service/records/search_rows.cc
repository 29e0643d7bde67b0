#include "server/service/records/search_rows.h"

#include <utility>
#include <vector>

#include "server/core/base/text.h"
#include "server/service/database/upsert.h"

namespace precision {
namespace {

std::string CaseKeyOf(const Record& r) {
  return SearchedCaseKey(r.project, r.branch, r.op, r.case_name);
}

bool HasEnded(const Record& record) {
  return record.search->outcome() != v1::Search::OUTCOME_UNFINISHED;
}

// A client learns the device from the tensors, so such a search does not say where it ran.
bool IsStray(const Record& record) {
  return record.device.empty() && record.verdict != v1::VERDICT_PASS &&
         record.search->coverage().trials() == 0;
}

}  // namespace

Status SearchRows::Add(const Record& record, int64_t id) {
  return Insert(record, id, record.created, HasEnded(record) ? record.created : 0);
}

Status SearchRows::Insert(const Record& r, int64_t id, int64_t created, int64_t ended) {
  const std::string key = CaseKeyOf(r);
  const std::string test = SearchedTestKey(r.project, r.op, r.case_name);
  touched_[key] = {key, test, r.project, r.branch, r.op, r.case_name, r.created, int64_t{1}};
  std::vector<std::string> findings;
  for (const v1::Search::Finding& finding : r.search->findings())
    findings.push_back(FindingDigest(finding));
  return database_.Execute(
      "INSERT INTO searches VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {key, id, created, ended, r.device,
       r.build.empty() ? "" : KeyOf({r.project, r.branch, r.build}),
       int64_t{IsConclusive(*r.search)}, int64_t{IsStray(r)}, Join(findings, " ")});
}

StatusOr<std::optional<SearchRows::Replaced>> SearchRows::Replace(const Record& record) {
  enum Column { kCaseName = 8, kId, kRevision };
  // Another replica may have a call of the same search.
  const char* const lock = database_.dialect() == Database::Dialect::kPostgres ? " FOR UPDATE" : "";
  ASSIGN_OR_RETURN(
      const Rows rows,
      database_.Query(
          fmt::format("SELECT {}, case_name, id, revision FROM reports WHERE report_id = ?{}",
                      Tallied::kColumns, lock),
          {record.report_id}));
  if (rows.empty() || rows[0].Integer(kRevision) >= record.search->revision()) return std::nullopt;
  const Replaced replaced{rows[0].Integer(kId), Tallied::Gone(rows[0])};
  const Tallied& before = replaced.before;
  const std::string old_case =
      SearchedCaseKey(before.project, before.branch, before.op, rows[0].Text(kCaseName));
  Touch(old_case);
  ASSIGN_OR_RETURN(const Rows old,
                   database_.Query("DELETE FROM searches WHERE searched_case = ? AND id = ? "
                                   "RETURNING ended",
                                   {old_case, replaced.id}));
  int64_t ended = old.empty() ? 0 : old[0].Integer(0);
  if (ended == 0 && HasEnded(record)) ended = record.created;
  RETURN_IF_ERROR(Insert(record, replaced.id, before.created, ended));
  RETURN_IF_ERROR(ReplaceReport(record, replaced.id, before.created));
  return replaced;
}

Status SearchRows::ReplaceReport(const Record& r, int64_t id, int64_t created) {
  v1::CheckReport report;
  if (!report.ParseFromString(r.body)) return absl::DataLossError("a search's report is damaged");
  *report.mutable_create_time() = TimeUtil::MicrosecondsToTimestamp(created);
  const std::string body = report.SerializeAsString();
  RETURN_IF_ERROR(database_.Execute(
      "UPDATE reports SET verdict = ?, branch = ?, op = ?, device = ?, case_name = ?, build = ?, "
      "run_id = ?, criteria = ?, revision = ? WHERE id = ?",
      {int64_t{r.verdict}, r.branch, r.op, r.device, r.case_name, r.build, r.run_id, r.criteria,
       int64_t{r.search->revision()}, id}));
  RETURN_IF_ERROR(
      database_.Execute("UPDATE bodies SET message = ?, size = ?, report = ? WHERE id = ?",
                        {r.message, std::ssize(body), Blob{body}, id}));
  // A run counts its marks, so one that is left on a pass would excuse another failure.
  if (r.verdict == v1::VERDICT_PASS)
    return database_.Execute("DELETE FROM expected WHERE request_id = ?", {r.report_id});
  return database_.Execute("UPDATE expected SET run = ? WHERE request_id = ?",
                           {KeyOf({r.run_id, r.project, r.branch}), r.report_id});
}

StatusOr<bool> SearchRows::EndedBy(const Record& record) {
  if (!HasEnded(record)) return false;
  ASSIGN_OR_RETURN(const Rows rows,
                   database_.Query("SELECT ended FROM searches WHERE searched_case = ? AND id = "
                                   "(SELECT id FROM reports WHERE report_id = ?)",
                                   {CaseKeyOf(record), record.report_id}));
  return !rows.empty() && rows[0].Integer(0) == record.created;
}

Status SearchRows::Remove(const std::string& searched_case, int64_t id) {
  Touch(searched_case);
  return database_.Execute("DELETE FROM searches WHERE searched_case = ? AND id = ?",
                           {searched_case, id});
}

Status SearchRows::TouchBranch(const std::string& project, const std::string& branch) {
  ASSIGN_OR_RETURN(
      const Rows cases,
      database_.Query("SELECT key FROM searched_cases WHERE project = ? AND branch = ?",
                      {project, branch}));
  for (const Row& row : cases) Touch(row.Text(0));
  return OkStatus();
}

Status SearchRows::Finish() {
  static const std::string kUpsert =
      "INSERT INTO searched_cases (key, test, project, branch, op, case_name, updated, revision) "
      "VALUES (?, ?, ?, ?, ?, ?, ?, ?) " +
      OnConflict("searched_cases", "key", {"revision"}, {"updated"});
  for (const auto& [key, row] : std::exchange(touched_, {})) {
    RETURN_IF_ERROR(
        row.empty() ? database_.Execute(
                          "UPDATE searched_cases SET revision = revision + 1 WHERE key = ?", {key})
                    : database_.Execute(kUpsert, row));
  }
  return OkStatus();
}

}  // namespace precision
