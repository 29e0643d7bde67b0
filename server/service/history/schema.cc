#include "server/service/history/schema.h"

#include <absl/strings/str_replace.h>

#include <array>
#include <string>
#include <string_view>

#include "absl/strings/str_replace.h"
#include "server/core/base/text.h"

namespace precision {
namespace {

// Version N is the first N scripts. A released script never changes: add one, and add a database
// of the new version to tests/data/history.
//
// Times are microseconds since 1970. A column named key, or after another table, holds a hash of
// what identifies the row, so that a write needs no lookup and long names fit PostgreSQL's indexes.
constexpr std::array kMigrations = {
    R"(
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE reports (
  id $SERIAL, report_id TEXT NOT NULL UNIQUE, created BIGINT NOT NULL, verdict BIGINT NOT NULL,
  project TEXT NOT NULL, branch TEXT NOT NULL, op TEXT NOT NULL, device TEXT NOT NULL,
  case_name TEXT NOT NULL, build TEXT NOT NULL, run_id TEXT NOT NULL, request_id TEXT NOT NULL,
  tolerance_used DOUBLE PRECISION);
CREATE INDEX reports_by_run ON reports (run_id, id) WHERE run_id <> '';
CREATE INDEX reports_not_passed ON reports (id) WHERE verdict <> 1;

CREATE TABLE bodies ($INTEGER_KEY, message TEXT NOT NULL, size BIGINT NOT NULL, report $BLOB NOT NULL);

CREATE TABLE tallies (
  span BIGINT NOT NULL, start BIGINT NOT NULL, key TEXT NOT NULL,
  project TEXT NOT NULL, branch TEXT NOT NULL, op TEXT NOT NULL, device TEXT NOT NULL,
  passes BIGINT NOT NULL, failures BIGINT NOT NULL, errors BIGINT NOT NULL,
  PRIMARY KEY (span, start, key)) $CLUSTERED;

CREATE TABLE runs (
  key TEXT PRIMARY KEY, run_id TEXT NOT NULL, project TEXT NOT NULL, branch TEXT NOT NULL,
  build TEXT NOT NULL, started BIGINT NOT NULL, ended BIGINT NOT NULL,
  passes BIGINT NOT NULL, failures BIGINT NOT NULL, errors BIGINT NOT NULL) $CLUSTERED;
CREATE INDEX runs_by_start ON runs (started);

CREATE TABLE builds (
  key TEXT PRIMARY KEY, build TEXT NOT NULL, position BIGINT NOT NULL,
  first_seen BIGINT NOT NULL) $CLUSTERED;

CREATE TABLE series (
  key TEXT PRIMARY KEY, project TEXT NOT NULL, branch TEXT NOT NULL, op TEXT NOT NULL,
  device TEXT NOT NULL, case_name TEXT NOT NULL, output TEXT NOT NULL, shape TEXT NOT NULL,
  dtype TEXT NOT NULL, standard TEXT NOT NULL,
  revision BIGINT NOT NULL DEFAULT 1, analysed BIGINT NOT NULL DEFAULT 0,
  accepted BIGINT NOT NULL DEFAULT 0, drift $BLOB, drift_ratio DOUBLE PRECISION) $CLUSTERED;
CREATE INDEX series_to_analyse ON series (key) WHERE revision > analysed;
CREATE INDEX series_drifting ON series (drift_ratio) WHERE drift_ratio IS NOT NULL;

CREATE TABLE points (
  series TEXT NOT NULL, build TEXT NOT NULL, criteria TEXT NOT NULL,
  runs BIGINT NOT NULL, failures BIGINT NOT NULL,
  used_count BIGINT NOT NULL, used_zeros BIGINT NOT NULL, used_logs DOUBLE PRECISION NOT NULL,
  rmse_count BIGINT NOT NULL, rmse_zeros BIGINT NOT NULL, rmse_logs DOUBLE PRECISION NOT NULL,
  updated BIGINT NOT NULL, report_id TEXT NOT NULL,
  PRIMARY KEY (series, build, criteria)) $CLUSTERED
)",
    // A build that states no order takes the highest of its scope, which is its project and branch.
    R"(
ALTER TABLE builds ADD COLUMN scope TEXT NOT NULL DEFAULT '';
ALTER TABLE builds ADD COLUMN build_order BIGINT NOT NULL DEFAULT -9000000000000000000;
ALTER TABLE builds ADD COLUMN stated BIGINT NOT NULL DEFAULT 0;
CREATE INDEX builds_by_order ON builds (scope, build_order);
ALTER TABLE points ADD COLUMN max_count BIGINT NOT NULL DEFAULT 0;
ALTER TABLE points ADD COLUMN max_zeros BIGINT NOT NULL DEFAULT 0;
ALTER TABLE points ADD COLUMN max_logs DOUBLE PRECISION NOT NULL DEFAULT 0;
CREATE INDEX points_flaky ON points (updated) WHERE failures > 0 AND failures < runs;
CREATE INDEX runs_by_end ON runs (ended);
CREATE INDEX reports_by_build ON reports (build, id);
CREATE TABLE kept ($INTEGER_KEY, request $BLOB NOT NULL);
UPDATE series SET revision = revision + 1 WHERE drift_ratio IS NOT NULL
)",
    // `figures` has the results that a body dropped to fit. `rounded` counts the runs whose error
    // was one rounding.
    R"(
ALTER TABLE bodies ADD COLUMN figures $BLOB;
ALTER TABLE points ADD COLUMN rounded BIGINT NOT NULL DEFAULT 0;
ALTER TABLE series ADD COLUMN accepted_before BIGINT NOT NULL DEFAULT 0;
ALTER TABLE series ADD COLUMN accepted_at BIGINT NOT NULL DEFAULT 0;
CREATE TABLE expected (request_id TEXT PRIMARY KEY, created BIGINT NOT NULL) $CLUSTERED;
UPDATE series SET revision = revision + 1 WHERE drift_ratio IS NOT NULL
)"};

Status CheckPrivileges(Database& database) {
  ASSIGN_OR_RETURN(const Rows lacking,
                   database.Query("SELECT needed, name FROM unnest(ARRAY['reports', 'bodies', "
                                  "'tallies', 'runs', 'builds', 'series', 'points']) AS name, "
                                  "unnest(ARRAY['SELECT', 'INSERT']) AS needed WHERE NOT "
                                  "has_table_privilege(name, needed)"));
  if (lacking.empty()) return OkStatus();
  return Error(StatusCode::kFailedPrecondition,
               "PostgreSQL: the role lacks the permission {} on the table {}", lacking[0].Text(0),
               lacking[0].Text(1));
}

std::string InDialect(const char* script, Database::Dialect dialect) {
  const bool sqlite = dialect == Database::Dialect::kSqlite;
  return absl::StrReplaceAll(
      script, {{"$SERIAL", sqlite ? "INTEGER PRIMARY KEY AUTOINCREMENT" : "BIGSERIAL PRIMARY KEY"},
               {"$INTEGER_KEY", sqlite ? "id INTEGER PRIMARY KEY" : "id BIGINT PRIMARY KEY"},
               {"$BLOB", sqlite ? "BLOB" : "BYTEA"},
               {"$CLUSTERED", sqlite ? "WITHOUT ROWID" : ""}});
}

}  // namespace

Status Migrate(Database& database, const Connector& connect_patiently) {
  bool deferred = false;
  RETURN_IF_ERROR(database.Transaction([&]() -> Status {
    if (database.dialect() == Database::Dialect::kPostgres) {
      RETURN_IF_ERROR(
          database.Execute("SELECT pg_advisory_xact_lock(hashtext('precision schema'))"));
    }
    RETURN_IF_ERROR(database.Execute(
        "CREATE TABLE IF NOT EXISTS schema_versions (version BIGINT PRIMARY KEY)"));
    ASSIGN_OR_RETURN(const Rows rows, database.Query("SELECT max(version) FROM schema_versions"));
    int64_t version = rows[0].Integer(0);
    if (version > std::ssize(kMigrations)) {
      return Error(
          StatusCode::kFailedPrecondition,
          "the history has schema version {}, and this release knows only {}; upgrade precisiond",
          version, kMigrations.size());
    }
    deferred = connect_patiently && version > 0 && version < std::ssize(kMigrations);
    if (deferred) return OkStatus();
    for (; version < std::ssize(kMigrations); ++version) {
      const std::string script = InDialect(kMigrations.at(version), database.dialect());
      for (const std::string_view statement : Split(script, ';')) {
        RETURN_IF_ERROR(database.Execute(std::string(statement)));
      }
      RETURN_IF_ERROR(database.Execute("INSERT INTO schema_versions VALUES (?)", {version + 1}));
    }
    return database.dialect() == Database::Dialect::kPostgres ? CheckPrivileges(database)
                                                              : OkStatus();
  }));
  if (!deferred) return OkStatus();
  ASSIGN_OR_RETURN(const DatabasePtr patient, connect_patiently());
  return Migrate(*patient);
}

}  // namespace precision
