#include "server/service/drift/acceptances.h"

#include <map>

#include "server/service/drift/series.h"

namespace precision {

Status AcceptLevels(Database& database, std::span<const v1::Drift> drifts, const std::string& token,
                    int64_t now) {
  return database.Transaction([&]() -> Status {
    for (const v1::Drift& drift : drifts) {
      // A replica of release 1 leaves no evidence, and then the series is only analysed again.
      const Value norm = drift.has_evidence() ? Value(drift.evidence().level_start()) : Value();
      RETURN_IF_ERROR(database.Execute(
          "INSERT INTO acceptances SELECT key, ?, accepted, coalesce(?, accepted), ? FROM series "
          "WHERE key = ? ON CONFLICT DO NOTHING",
          {now, norm, ColumnText(token), drift.series_id()}));
      RETURN_IF_ERROR(
          database.Execute("UPDATE series SET accepted = coalesce(?, accepted), revision = "
                           "revision + 1 WHERE key = ?",
                           {norm, drift.series_id()}));
    }
    return OkStatus();
  });
}

StatusOr<int64_t> UndoLatestAccept(Database& database, const v1::SeriesFilter& filter) {
  Conditions conditions = Matching(database, filter).And("series.key = acceptances.series");
  ASSIGN_OR_RETURN(
      const Rows latest,
      conditions.Select(database, "SELECT max(created) FROM acceptances CROSS JOIN series", "", 1));
  const int64_t created = latest[0].Integer(0);
  ASSIGN_OR_RETURN(const Rows rows,
                   conditions.And("created = ?", {created})
                       .Select(database, "SELECT key, old_norm FROM acceptances CROSS JOIN series",
                               "ORDER BY key", INT64_MAX));
  RETURN_IF_ERROR(database.Transaction([&]() -> Status {
    for (const Row& row : rows) {
      RETURN_IF_ERROR(
          database.Execute("UPDATE series SET accepted = ?, revision = revision + 1 WHERE key = ?",
                           {row.Integer(1), row.Text(0)}));
      RETURN_IF_ERROR(database.Execute("DELETE FROM acceptances WHERE series = ? AND created = ?",
                                       {row.Text(0), created}));
    }
    return OkStatus();
  }));
  return std::ssize(rows);
}

Status MarkAcceptances(Database& database, const std::string& series, int64_t norm,
                       Points& points) {
  ASSIGN_OR_RETURN(
      const Rows rows,
      database.Query("SELECT old_norm, norm, token FROM acceptances WHERE series = ?", {series}));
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
