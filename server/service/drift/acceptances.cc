#include "server/service/drift/acceptances.h"

#include <algorithm>
#include <map>

#include "server/service/drift/series.h"

namespace precision {
namespace {

constexpr const char* kBothTables = "FROM acceptances CROSS JOIN series";

// Narrows the conditions to the latest acceptance among those that meet them.
Status KeepLatest(Database& database, Conditions& conditions) {
  ASSIGN_OR_RETURN(
      const Rows projects,
      conditions.Select(database, fmt::format("SELECT DISTINCT project {}", kBothTables), "", 2));
  if (projects.size() > 1) {
    return Invalid(
        "several projects have acceptances; name the one to take back (--acceptance), or its "
        "project (--project)");
  }
  ASSIGN_OR_RETURN(
      const Rows latest,
      conditions.Select(database, fmt::format("SELECT acceptance, created {}", kBothTables),
                        "ORDER BY created DESC", 1));
  if (latest.empty()) return OkStatus();
  // Earlier releases gave an acceptance no id.
  if (latest[0].Text(0).empty()) conditions.And("created = ?", {latest[0].Integer(1)});
  conditions.Equal("acceptance", latest[0].Text(0));
  return OkStatus();
}

}  // namespace

Status AcceptLevels(Database& database, std::span<const v1::Drift> drifts,
                    const Acceptance& acceptance) {
  return database.Transaction([&]() -> Status {
    for (const v1::Drift& drift : drifts) {
      // This locks the series, so a replica that has the same call sees what this one adds.
      RETURN_IF_ERROR(database.Execute("UPDATE series SET revision = revision + 1 WHERE key = ?",
                                       {drift.series_id()}));
      // A replica of release 1 leaves no evidence, and then the series is only analysed again.
      const Value norm = drift.has_evidence() ? Value(drift.evidence().level_start()) : Value();
      ASSIGN_OR_RETURN(
          const Rows added,
          database.Query(
              "INSERT INTO acceptances SELECT key, ?, accepted, coalesce(?, accepted), ?, ? FROM "
              "series WHERE key = ? AND NOT EXISTS (SELECT 1 FROM acceptances WHERE "
              "acceptances.series = series.key AND acceptance = ?) ON CONFLICT DO NOTHING "
              "RETURNING norm",
              {acceptance.time, norm, ColumnText(acceptance.token), acceptance.id,
               drift.series_id(), acceptance.id}));
      if (added.empty()) continue;
      RETURN_IF_ERROR(database.Execute("UPDATE series SET accepted = ? WHERE key = ?",
                                       {added[0].Integer(0), drift.series_id()}));
    }
    return OkStatus();
  });
}

StatusOr<std::set<std::string>> AcceptedSeries(Database& database, const std::string& acceptance) {
  ASSIGN_OR_RETURN(
      const Rows rows,
      database.Query("SELECT series FROM acceptances WHERE acceptance = ?", {acceptance}));
  std::set<std::string> ids;
  for (const Row& row : rows) ids.insert(row.Text(0));
  return ids;
}

StatusOr<int64_t> UndoAcceptance(Database& database, const v1::UndoAcceptRequest& request) {
  Conditions conditions = Matching(database, request.filter())
                              .And("series.key = acceptances.series")
                              .Equal("acceptance", request.acceptance_id());
  if (request.acceptance_id().empty()) RETURN_IF_ERROR(KeepLatest(database, conditions));
  ASSIGN_OR_RETURN(
      const Rows rows,
      conditions.Select(
          database,
          fmt::format("SELECT key, old_norm, created, (SELECT count(*) FROM acceptances "
                      "AS later WHERE later.series = acceptances.series AND "
                      "later.created > acceptances.created) {}",
                      kBothTables),
          "ORDER BY key", INT64_MAX));
  if (rows.empty())
    return absl::NotFoundError("no series that matches has an acceptance to take back");
  const auto overtaken =
      std::ranges::find_if(rows, [](const Row& row) { return row.Integer(3) > 0; });
  if (overtaken != rows.end()) {
    return Invalid("the series {} has a later acceptance, which must be taken back first",
                   overtaken->Text(0));
  }
  RETURN_IF_ERROR(database.Transaction([&]() -> Status {
    for (const Row& row : rows) {
      RETURN_IF_ERROR(
          database.Execute("UPDATE series SET accepted = ?, revision = revision + 1 WHERE key = ?",
                           {row.Integer(1), row.Text(0)}));
      RETURN_IF_ERROR(database.Execute("DELETE FROM acceptances WHERE series = ? AND created = ?",
                                       {row.Text(0), row.Integer(2)}));
    }
    return OkStatus();
  }));
  return std::ssize(rows);
}

Status MarkAcceptances(Database& database, const Values& series, int64_t norm, Points& points) {
  ASSIGN_OR_RETURN(
      const Rows rows,
      database.QueryIn("SELECT old_norm, norm, token FROM acceptances WHERE series", series));
  // Earlier releases kept the norm alone.
  std::map<int64_t, std::string> tokens = {{norm, ""}};
  for (const Row& row : rows) {
    tokens.try_emplace(row.Integer(0));
    tokens[row.Integer(1)] = row.Text(2);
  }
  for (BuildPoint& point : points) {
    if (const auto found = tokens.find(point.position()); found != tokens.end()) {
      point.shown.set_accepted(true);
      point.shown.set_accepted_by(found->second);
    }
  }
  return OkStatus();
}

}  // namespace precision
