#include "server/service/records/retention.h"

#include <vector>

#include "server/service/records/search_rows.h"
#include "server/service/records/tallies.h"

namespace precision {
namespace {

constexpr int64_t kReportsAStep = 250;
constexpr int64_t kSeriesAStep = 20;
constexpr int64_t kBuildsAStep = 50;

// `range` is the highest id, and the time before which they were made.
Status DeleteRows(Database& database, const Values& range) {
  enum Column { kCaseName = 8, kId, kTrial, kRevision };
  ASSIGN_OR_RETURN(const Rows rows,
                   database.Query(fmt::format("DELETE FROM reports WHERE id <= ? AND created < ? "
                                              "RETURNING {}, case_name, id, trial, revision",
                                              Tallied::kColumns),
                                  range));
  SearchRows searches(database);
  std::vector<Tallied> deleted;
  for (const Row& row : rows) {
    if (row.Integer(kTrial) != kNoTrial) continue;
    const Tallied& r = deleted.emplace_back(Tallied::Gone(row));
    if (!row.Real(kRevision)) continue;
    RETURN_IF_ERROR(searches.Remove(SearchedCaseKey(r.project, r.branch, r.op, row.Text(kCaseName)),
                                    row.Integer(kId)));
  }
  RETURN_IF_ERROR(Recount(database, deleted));
  return searches.Finish();
}

}  // namespace

Status Sweep::Step(Database& database) {
  return stage_ == Stage::kReports  ? DeleteReports(database)
         : stage_ == Stage::kPoints ? DeletePoints(database)
                                    : DeleteBuilds(database);
}

Status Sweep::DeleteReports(Database& database) {
  // Ids rise with time, so the oldest reports are the first.
  ASSIGN_OR_RETURN(const Rows oldest,
                   database.Query("SELECT count(*), max(id) FROM (SELECT id, created FROM reports "
                                  "ORDER BY id LIMIT ?) AS oldest WHERE created < ?",
                                  {kReportsAStep, cutoff_}));
  if (oldest[0].Integer(0) == 0) {
    ASSIGN_OR_RETURN(const Rows newest, database.Query("SELECT max(id) FROM reports"));
    last_report_ = newest[0].Integer(0);
    stage_ = Stage::kPoints;
    return OkStatus();
  }
  const Values range = {oldest[0].Integer(1), cutoff_};
  return database.Transaction([&]() -> Status {
    RETURN_IF_ERROR(database.Execute(
        "DELETE FROM expected WHERE request_id IN (SELECT report_id FROM reports WHERE id <= ? AND "
        "created < ?)",
        range));
    for (const char* const table : {"bodies", "kept"}) {
      RETURN_IF_ERROR(database.Execute(
          fmt::format(
              "DELETE FROM {} WHERE id IN (SELECT id FROM reports WHERE id <= ? AND created < ?)",
              table),
          range));
    }
    return DeleteRows(database, range);
  });
}

Status Sweep::DeletePoints(Database& database) {
  ASSIGN_OR_RETURN(const Rows keys,
                   database.Query("SELECT key FROM series WHERE key > ? ORDER BY key LIMIT ?",
                                  {after_, kSeriesAStep}));
  if (keys.empty()) {
    after_.clear();
    stage_ = Stage::kBuilds;
    return OkStatus();
  }
  const Values range = {after_, keys.back().Text(0)};
  const Values old = {after_, keys.back().Text(0), cutoff_};
  RETURN_IF_ERROR(database.Transaction([&]() -> Status {
    RETURN_IF_ERROR(
        database.Execute("UPDATE series SET revision = revision + 1 WHERE key IN (SELECT series "
                         "FROM points WHERE series > ? AND series <= ? AND updated < ?)",
                         old));
    RETURN_IF_ERROR(database.Execute(
        "DELETE FROM points WHERE series > ? AND series <= ? AND updated < ?", old));
    ASSIGN_OR_RETURN(
        const Rows gone,
        database.Query(
            "DELETE FROM series WHERE key > ? AND key <= ? AND NOT EXISTS (SELECT 1 FROM "
            "points WHERE points.series = series.key) RETURNING key",
            range));
    for (const Row& row : gone)
      RETURN_IF_ERROR(database.Execute("DELETE FROM acceptances WHERE series = ?", row.values));
    return OkStatus();
  }));
  ASSIGN_OR_RETURN(
      const Rows builds,
      database.Query("SELECT DISTINCT build FROM points WHERE series > ? AND series <= ?", range));
  for (const Row& build : builds) live_builds_.insert(build.Text(0));
  after_ = keys.back().Text(0);
  return OkStatus();
}

Status Sweep::DeleteBuilds(Database& database) {
  ASSIGN_OR_RETURN(
      const Rows builds,
      database.Query("SELECT key FROM builds WHERE key > ? AND first_seen < ? ORDER BY key LIMIT ?",
                     {after_, cutoff_, kBuildsAStep}));
  for (const Row& build : builds) {
    // A build that was checked again during the sweep has points that the sweep did not see.
    // One that a search names still orders that search.
    if (!live_builds_.contains(build.Text(0))) {
      RETURN_IF_ERROR(database.Execute(
          "DELETE FROM builds WHERE key = ? AND NOT EXISTS (SELECT 1 FROM reports "
          "WHERE (id > ? OR revision IS NOT NULL) AND reports.build = builds.build)",
          {build.Text(0), last_report_}));
    }
    after_ = build.Text(0);
  }
  if (builds.empty()) stage_ = Stage::kDone;
  return OkStatus();
}

}  // namespace precision
