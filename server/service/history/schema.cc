#include "server/service/history/schema.h"

#include <absl/strings/str_replace.h>

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "server/core/base/text.h"
#include "server/service/drift/series.h"
#include "server/service/history/file_endings.h"
#include "server/service/records/expectations.h"

namespace precision {
namespace {

// Version N is the first N scripts. A released script never changes: add one, and add a database
// of the new version to tests/data/history. It may add tables, indexes and columns with constant
// defaults, which is what older replicas do not notice.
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
CREATE TABLE kept ($INTEGER_KEY, request $BLOB NOT NULL)
)",
    // `figures` is an Outline, which is read in place of the body. `rounded` counts the runs whose
    // error was one rounding.
    R"(
ALTER TABLE bodies ADD COLUMN figures $BLOB;
ALTER TABLE points ADD COLUMN rounded BIGINT NOT NULL DEFAULT 0;
CREATE TABLE expected (request_id TEXT PRIMARY KEY, created BIGINT NOT NULL) $CLUSTERED
)",
    // `place` is that of the output in its latest report. An acceptance moved its series' norm from
    // one build's position to another's. The index holds only the starts of names, which fit.
    R"(
ALTER TABLE series ADD COLUMN place BIGINT NOT NULL DEFAULT 0;
CREATE TABLE acceptances (
  series TEXT NOT NULL, created BIGINT NOT NULL, old_norm BIGINT NOT NULL, norm BIGINT NOT NULL,
  token TEXT NOT NULL, PRIMARY KEY (series, created)) $CLUSTERED;
CREATE INDEX reports_by_case ON reports
  (substr(build, 1, 100), substr(op, 1, 100), substr(case_name, 1, 300)) WHERE build <> ''
)",
    // No table changes: see DropFileEndings.
    "",
    // A column without a default is NULL in the rows of earlier releases. `criteria` is
    // Record::criteria. From here on `expected` holds report ids, each with the key of its run; a
    // run is `mixed` unless it is known to have one build; and `answers` has the replies to writes
    // that may be repeated.
    R"(
ALTER TABLE reports ADD COLUMN criteria TEXT;
CREATE INDEX reports_by_request ON reports (request_id);
ALTER TABLE runs ADD COLUMN mixed BIGINT NOT NULL DEFAULT 1;
ALTER TABLE points ADD COLUMN hidden DOUBLE PRECISION;
ALTER TABLE expected ADD COLUMN run TEXT;
CREATE INDEX expected_by_run ON expected (run);
ALTER TABLE acceptances ADD COLUMN acceptance TEXT NOT NULL DEFAULT '';
CREATE TABLE answers (key TEXT PRIMARY KEY, created BIGINT NOT NULL, answer $BLOB NOT NULL) $CLUSTERED
)",
    // Only the report of a search has a `revision`. `trial` is a TrialKind, and `search_id` names
    // the search of a trial. A search `ended` at the time of its first call with an end, or has 0.
    // A case's `test` is the same on every branch. search_rows.h and kernels.h say the rest.
    R"(
ALTER TABLE reports ADD COLUMN revision BIGINT;
ALTER TABLE reports ADD COLUMN trial BIGINT NOT NULL DEFAULT 0;
ALTER TABLE reports ADD COLUMN search_id TEXT NOT NULL DEFAULT '';
CREATE INDEX reports_by_search ON reports (search_id) WHERE trial = 1;

CREATE TABLE searches (
  searched_case TEXT NOT NULL, id BIGINT NOT NULL, created BIGINT NOT NULL, ended BIGINT NOT NULL,
  device TEXT NOT NULL, build TEXT NOT NULL, conclusive BIGINT NOT NULL, stray BIGINT NOT NULL,
  findings TEXT NOT NULL, PRIMARY KEY (searched_case, id)) $CLUSTERED;

CREATE TABLE searched_cases (
  key TEXT PRIMARY KEY, test TEXT NOT NULL, project TEXT NOT NULL, branch TEXT NOT NULL,
  op TEXT NOT NULL, case_name TEXT NOT NULL, updated BIGINT NOT NULL, revision BIGINT NOT NULL,
  analysed BIGINT NOT NULL DEFAULT 0) $CLUSTERED;
CREATE INDEX searched_cases_by_test ON searched_cases (test);
CREATE INDEX searched_cases_to_analyse ON searched_cases (key) WHERE revision > analysed;

CREATE TABLE kernels (
  key TEXT PRIMARY KEY, searched_case TEXT NOT NULL, project TEXT NOT NULL, branch TEXT NOT NULL,
  op TEXT NOT NULL, device TEXT NOT NULL, case_name TEXT NOT NULL, state BIGINT NOT NULL,
  open_count BIGINT NOT NULL, known_count BIGINT NOT NULL, unfinished BIGINT NOT NULL,
  aborted BIGINT NOT NULL, kernel $BLOB NOT NULL);
CREATE INDEX kernels_by_case ON kernels (searched_case);
CREATE INDEX kernels_to_count ON kernels (key)
  WHERE open_count + known_count + unfinished + aborted > 0
)"};
constexpr int64_t kFirstWithoutEndings = 5;
constexpr int64_t kFirstExpectingReports = 6;

// A serial column needs a right to its sequence, and an identity only those to its table.
constexpr const char* kIdentity = R"(DO $$ DECLARE first BIGINT; BEGIN
  LOCK TABLE reports;
  IF EXISTS (SELECT 1 FROM pg_attribute
             WHERE attrelid = 'reports'::regclass AND attname = 'id' AND attidentity = '') THEN
    first := nextval('reports_id_seq');
    ALTER TABLE reports ALTER id DROP DEFAULT;
    DROP SEQUENCE reports_id_seq;
    EXECUTE format('ALTER TABLE reports ALTER id ADD GENERATED BY DEFAULT AS IDENTITY (START %s)', first);
  END IF;
END $$)";

constexpr std::string_view kCreateIndex = "CREATE INDEX ";

bool IsPostgres(const Database& database) {
  return database.dialect() == Database::Dialect::kPostgres;
}

Status CheckPrivileges(Database& database) {
  ASSIGN_OR_RETURN(
      const Rows lacking,
      database.Query(
          "SELECT needed, name FROM unnest(ARRAY['reports', 'bodies', 'tallies', 'runs', 'builds', "
          "'series', 'points', 'settings', 'kept', 'expected', 'acceptances', 'answers', "
          "'searches', 'searched_cases', 'kernels']) AS name, "
          "unnest(ARRAY['SELECT', 'INSERT', 'UPDATE']) AS needed WHERE NOT "
          "has_table_privilege(name, needed) ORDER BY needed"));
  if (lacking.empty()) return OkStatus();
  return Error(StatusCode::kFailedPrecondition,
               "PostgreSQL: the role lacks the permission {} on the table {}", lacking[0].Text(0),
               lacking[0].Text(1));
}

// Those that come after `version`, in the database's dialect.
std::vector<std::string> StatementsAfter(int64_t version, const Database& database) {
  const bool sqlite = !IsPostgres(database);
  std::vector<std::string> statements;
  for (const char* const script : std::span(kMigrations).subspan(version)) {
    const std::string spelt = absl::StrReplaceAll(
        script,
        {{"$SERIAL", sqlite ? "INTEGER PRIMARY KEY AUTOINCREMENT" : "BIGSERIAL PRIMARY KEY"},
         {"$INTEGER_KEY", sqlite ? "id INTEGER PRIMARY KEY" : "id BIGINT PRIMARY KEY"},
         {"$BLOB", sqlite ? "BLOB" : "BYTEA"},
         {"$CLUSTERED", sqlite ? "WITHOUT ROWID" : ""},
         {"CREATE TABLE", "CREATE TABLE IF NOT EXISTS"},
         {"ADD COLUMN", sqlite ? "ADD COLUMN" : "ADD COLUMN IF NOT EXISTS"}});
    for (const std::string_view statement : Split(spelt, ';')) {
      if (!statement.empty()) statements.emplace_back(Trim(statement));
    }
  }
  if (!sqlite) statements.emplace_back(kIdentity);
  return statements;
}

Status Conclude(Database& database, int64_t old_version) {
  if (old_version < kFirstWithoutEndings) RETURN_IF_ERROR(DropFileEndings(database));
  if (old_version < kFirstExpectingReports) RETURN_IF_ERROR(PinExpectedIds(database));
  // An older release may have seen drift where this one sees none.
  RETURN_IF_ERROR(Reanalyse(database, "drift_ratio IS NOT NULL"));
  std::vector<Values> versions;
  for (int64_t version = 1; version <= std::ssize(kMigrations); ++version)
    versions.push_back({version});
  return database.InsertMany("INSERT INTO schema_versions", versions, "ON CONFLICT DO NOTHING")
      .status();
}

// A transaction that no other replica's migration overlaps.
Status InTurn(Database& database, absl::FunctionRef<Status()> work) {
  return database.Transaction([&]() -> Status {
    if (IsPostgres(database))
      RETURN_IF_ERROR(
          database.Execute("SELECT pg_advisory_xact_lock(hashtext('precision schema'))"));
    return work();
  });
}

// For a database that no one else is using.
Status MigrateAtOnce(Database& database) {
  return InTurn(database, [&]() -> Status {
    RETURN_IF_ERROR(database.Execute(
        "CREATE TABLE IF NOT EXISTS schema_versions (version BIGINT PRIMARY KEY)"));
    ASSIGN_OR_RETURN(const int64_t version, SchemaVersion(database));
    if (version >= std::ssize(kMigrations)) return OkStatus();
    for (const std::string& statement : StatementsAfter(version, database))
      RETURN_IF_ERROR(database.Execute(statement));
    return Conclude(database, version);
  });
}

Status MigrateInSteps(Database& database, int64_t version) {
  for (const std::string& statement : StatementsAfter(version, database)) {
    if (statement.starts_with(kCreateIndex)) continue;
    RETURN_IF_ERROR(InTurn(database, [&]() -> Status {
      // Whoever comes for the table meanwhile queues behind this.
      RETURN_IF_ERROR(database.Execute("SET LOCAL lock_timeout = '200ms'"));
      return database.Execute(statement);
    }));
  }
  return Conclude(database, version);
}

}  // namespace

StatusOr<int64_t> SchemaVersion(Database& database) {
  ASSIGN_OR_RETURN(
      const Rows tables,
      database.Query(IsPostgres(database)
                         ? "SELECT 1 WHERE to_regclass('schema_versions') IS NOT NULL"
                         : "SELECT 1 FROM sqlite_master WHERE name = 'schema_versions'"));
  if (tables.empty()) return 0;
  ASSIGN_OR_RETURN(const Rows rows, database.Query("SELECT max(version) FROM schema_versions"));
  return rows[0].Integer(0);
}

bool IsOld(int64_t version) { return version > 0 && version < std::ssize(kMigrations); }

Status Migrate(Database& database, int64_t version) {
  if (version > std::ssize(kMigrations)) {
    return Error(
        StatusCode::kFailedPrecondition,
        "the history has schema version {}, and this release knows only {}; upgrade precisiond",
        version, kMigrations.size());
  }
  if (version == 0) RETURN_IF_ERROR(MigrateAtOnce(database));
  if (IsOld(version)) {
    const Status status =
        IsPostgres(database) ? MigrateInSteps(database, version) : MigrateAtOnce(database);
    RETURN_IF_ERROR(Within(absl::IsFailedPrecondition(status)
                               ? "migrating the history needs the role that owns its tables"
                               : "migrating the history",
                           status));
  }
  return IsPostgres(database) ? CheckPrivileges(database) : OkStatus();
}

StatusOr<bool> BuildMissingIndex(Database& database) {
  for (const std::string& statement : StatementsAfter(0, database)) {
    if (!statement.starts_with(kCreateIndex)) continue;
    const std::string rest = statement.substr(kCreateIndex.size());
    const std::string name = rest.substr(0, rest.find(' '));
    // A statement that waits for a lock, such as VACUUM's, has no progress to show yet.
    ASSIGN_OR_RETURN(
        const Rows rows,
        database.Query("SELECT (SELECT count(*) FILTER (WHERE indisvalid) FROM pg_index "
                       "WHERE indexrelid = to_regclass(?)), count(to_regclass(?)), "
                       "(SELECT count(*) FROM pg_stat_progress_create_index WHERE "
                       "datname = current_database()) + (SELECT count(*) FROM pg_stat_activity "
                       "WHERE datname = current_database() AND state = 'active' AND query ~ "
                       "'^(CREATE|DROP) INDEX CONCURRENTLY')",
                       {name, name}));
    if (rows[0].Integer(0) > 0) continue;
    if (rows[0].Integer(2) > 0) return false;
    // A build that was cut short leaves an index that is not valid.
    RETURN_IF_ERROR(database.ExecuteAlone(rows[0].Integer(1) > 0
                                              ? "DROP INDEX CONCURRENTLY IF EXISTS " + name
                                              : "CREATE INDEX CONCURRENTLY IF NOT EXISTS " + rest));
    return false;
  }
  return true;
}

}  // namespace precision
