#include "server/service/history/history.h"

#include <absl/time/clock.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <future>
#include <utility>

#include "server/service/history/schema.h"
#include "server/service/searches/earlier_replays.h"

namespace precision {
namespace {

constexpr int kReaders = 4;
constexpr auto kReadTimeout = std::chrono::seconds(30);
constexpr int kHastyReaders = 2;
constexpr auto kHastyTimeout = std::chrono::milliseconds(500);
// A migration that meets a lock leaves the other replicas alone for this long.
constexpr absl::Duration kMigrationPause = absl::Milliseconds(500);
// After waiting this long for a migration, the server starts as it does with the database down.
constexpr absl::Duration kMigrationPatience = absl::Seconds(10);
// PostgreSQL goes on building an index after its client has left.
constexpr auto kIndexPatience = std::chrono::seconds(2);
// Each kind of background work takes at most a fifth of one thread.
constexpr absl::Duration kMaintenanceInterval = absl::Seconds(1);
constexpr absl::Duration kMaintenanceBudget = absl::Milliseconds(250);

std::chrono::milliseconds StoreTimeout(const HistoryOptions& options) {
  return absl::ToChronoMilliseconds(absl::Seconds(options.store_timeout_seconds));
}

StatusOr<Descriptor> LockFile(const std::string& path) {
  Descriptor lock(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0644));
  if (!lock.valid()) return Within(path, FileError(errno));
  if (flock(lock.get(), LOCK_EX | LOCK_NB) == 0) return lock;
  return Error(
      StatusCode::kFailedPrecondition,
      "{} is locked: another precisiond is using this SQLite history. Give each server its own "
      "--state-dir, or share one history through --database",
      path);
}

// Without a state directory it lies among the user's own state, apart for each database.
StatusOr<std::string> JournalFolder(const HistoryOptions& options, const std::string& state_dir) {
  if (!state_dir.empty()) return state_dir + "/journal";
  ASSIGN_OR_RETURN(const std::string key, KeyOfPostgres(options.database));
  const auto variable = [](const char* name) {
    return std::string(absl::NullSafeStringView(std::getenv(name)));
  };
  const std::string own = variable("XDG_STATE_HOME");
  const std::string states = own.empty() ? variable("HOME") + "/.local/state" : own;
  const std::string folder = states + "/precision/journal-" + key;
  if (options.max_journal_bytes == 0) return folder;
  Status usable = own.empty() && variable("HOME").empty() ? Invalid("HOME is not set")
                                                          : Within(folder, CreateFolders(folder));
  if (usable.ok() && access(folder.c_str(), W_OK) != 0) usable = Within(folder, FileError(errno));
  if (usable.ok()) return folder;
  return Invalid("reports need a journal for the database's outages, so give a --state-dir: {}",
                 Message(usable));
}

}  // namespace

History::History(HistoryOptions options, const std::string& state_dir, const std::string& journal,
                 Descriptor lock, const Log& log)
    : options_(std::move(options)),
      sqlite_path_(state_dir + "/history.sqlite"),
      lock_(std::move(lock)),
      log_(log),
      journal_(journal, options_.max_journal_bytes),
      writer_([this] { return Connect(StoreTimeout(options_)); }, StoreTimeout(options_)),
      readers_([this] { return Connect(kReadTimeout); }, kReaders, kReadTimeout),
      hasty_readers_([this] { return Connect(kHastyTimeout); }, kHastyReaders, kHastyTimeout) {}

History::Stored History::Store(const v1::CheckReport& whole, const v1::CheckReport& kept) {
  Record record(whole);
  record.body = kept.SerializeAsString();
  const StatusOr<bool> fresh = writer_.Write(std::move(record));
  if (fresh.ok()) return {v1::CheckReport::STORAGE_STORED, !*fresh};
  if (absl::IsDataLoss(fresh.status()))
    return {v1::CheckReport::STORAGE_NOT_STORED, false, fresh.status()};
  const Status added = journal_.Add(whole, kept.SerializeAsString());
  return {added.ok() ? v1::CheckReport::STORAGE_JOURNALED : v1::CheckReport::STORAGE_NOT_STORED,
          false, added.ok() ? fresh.status() : Within(Message(fresh.status()), added)};
}

StatusOr<std::unique_ptr<History>> History::Open(const HistoryOptions& options,
                                                 const std::string& state_dir, const Log& log) {
  const bool sqlite = options.database.empty();
  if (!sqlite && !options.database.starts_with("postgresql://") &&
      !options.database.starts_with("postgres://")) {
    return Invalid("--database must start with postgresql://");
  }
  Descriptor lock;
  if (sqlite) {
    ASSIGN_OR_RETURN(lock, LockFile(state_dir + "/history.lock"));
  }
  ASSIGN_OR_RETURN(const std::string journal, JournalFolder(options, state_dir));
  if (state_dir.empty()) log.Info("reports wait here during an outage", {{"journal", journal}});
  std::unique_ptr<History> history(new History(options, state_dir, journal, std::move(lock), log));
  const auto reach = [&] {
    return history->writer_.Run([](Database& /*database*/) { return OkStatus(); });
  };
  const absl::Time deadline = absl::Now() + kMigrationPatience;
  Status reached = reach();
  while (!sqlite && history->awaits_migration() && absl::Now() < deadline) {
    absl::SleepFor(kMigrationPause);
    reached = reach();
  }
  if (sqlite || !absl::IsUnavailable(reached)) RETURN_IF_ERROR(reached);
  history->Maintain();
  history->ticker_.emplace(kMaintenanceInterval, [raw = history.get()] {
    raw->Maintain();
    raw->BuildIndexes();
  });
  return history;
}

StatusOr<DatabasePtr> History::Dial(std::chrono::milliseconds timeout) const {
  return options_.database.empty() ? OpenSqlite(sqlite_path_, timeout)
                                   : OpenPostgres(options_.database, timeout);
}

StatusOr<DatabasePtr> History::Connect(std::chrono::milliseconds timeout) {
  ASSIGN_OR_RETURN(DatabasePtr database, Dial(timeout));
  if (!migrated_) RETURN_IF_ERROR(Prepare(*database));
  return database;
}

Status History::Prepare(Database& database) {
  const Lock lock(migrating_);
  if (migrated_ || absl::Now() < next_migration_) return migration_;
  ASSIGN_OR_RETURN(const int64_t version, SchemaVersion(database));
  migration_ = Migrate(database, version);
  awaits_migration_ = absl::IsUnavailable(migration_) && IsOld(version);
  if (awaits_migration_) next_migration_ = absl::Now() + kMigrationPause;
  if (migration_.ok()) migration_ = AdoptMinRatio(database, options_.drift_min_ratio);
  migrated_ = migration_.ok();
  return migration_;
}

void History::BuildIndexes() {
  if (!migrated_ || options_.database.empty() || absl::Now() < next_indexing_) return;
  const StatusOr<DatabasePtr> database = Dial(kIndexPatience);
  const StatusOr<bool> whole = database.ok() ? BuildMissingIndex(**database) : database.status();
  if (whole.value_or(false)) next_indexing_ = absl::InfiniteFuture();
  if (absl::IsFailedPrecondition(whole.status())) {
    log_.Warn("the history is slow for want of an index", {{"error", Message(whole.status())}});
    next_indexing_ = absl::Now() + absl::Hours(1);
  }
}

Status History::RefreshDrifts(const v1::SeriesFilter& filter, absl::Time deadline) {
  const auto refresh = [&](KeyRange left) -> Status {
    while (absl::Now() < deadline) {
      ASSIGN_OR_RETURN(const std::vector<Analysis> analyses, readers_.Call([&](Database& database) {
        return Analyse(database, filter, left, options_.drift_min_ratio);
      }));
      if (analyses.empty()) break;
      RETURN_IF_ERROR(
          writer_.Run([&](Database& database) { return SaveAnalyses(database, analyses); }));
    }
    return OkStatus();
  };
  // Keys are hexadecimal. One half is analysed while the database reads the other.
  std::future<Status> upper = std::async(std::launch::async, refresh, KeyRange{"8", "g"});
  RETURN_IF_ERROR(refresh({"", "8"}));
  RETURN_IF_ERROR(upper.get());
  ASSIGN_OR_RETURN(std::vector<DriftCount> counts, readers_.Call(CountDrifts));
  const Lock lock(mutex_);
  drift_counts_ = std::move(counts);
  return OkStatus();
}

std::vector<DriftCount> History::drift_counts() const {
  const Lock lock(mutex_);
  return drift_counts_;
}

Status History::RefreshKernels(const v1::SeriesFilter& filter, absl::Time deadline) {
  for (std::string after; absl::Now() < deadline;) {
    ASSIGN_OR_RETURN(const std::vector<CaseAnalysis> analyses,
                     readers_.Call(AnalyseCases, filter, after));
    if (analyses.empty()) break;
    RETURN_IF_ERROR(
        writer_.Run([&](Database& database) { return SaveKernels(database, analyses); }));
    after = analyses.back().key;
  }
  ASSIGN_OR_RETURN(std::vector<FindingCount> counts, readers_.Call(CountFindings));
  const Lock lock(mutex_);
  finding_counts_ = std::move(counts);
  return OkStatus();
}

std::vector<FindingCount> History::finding_counts() const {
  const Lock lock(mutex_);
  return finding_counts_;
}

std::vector<std::string> History::EarlierReplays(const v1::Subject& subject) {
  return hasty_readers_.Call(precision::EarlierReplays, subject)
      .value_or(std::vector<std::string>());
}

Status History::DeleteExpired() {
  const absl::Time start = absl::Now();
  if (options_.retention_days == 0 || start < next_deletion_) return OkStatus();
  const absl::Duration retention = absl::Hours(24 * options_.retention_days);
  if (!sweep_) sweep_.emplace(absl::ToUnixMicros(start - retention));
  while (!sweep_->done()) {
    if (absl::Now() > start + kMaintenanceBudget) return OkStatus();
    RETURN_IF_ERROR(writer_.Run([&](Database& database) { return sweep_->Step(database); }));
    // A check that waits for the connection gets it now.
    absl::SleepFor(absl::Microseconds(200));
  }
  sweep_.reset();
  next_deletion_ = start + std::min(absl::Hours(1), retention / 10);
  return OkStatus();
}

void History::Maintain() {
  Status status = journal_.Replay(writer_, absl::Now() + kMaintenanceBudget);
  if (status.ok()) status = DeleteExpired();
  if (status.ok() && migrated_) {
    status = RefreshDrifts({}, absl::Now() + kMaintenanceBudget);
    if (status.ok()) status = RefreshKernels({}, absl::Now() + kMaintenanceBudget);
  } else if (status.ok()) {
    status = writer_.Run([](Database& /*database*/) { return OkStatus(); });
  }
  const bool refused = absl::IsFailedPrecondition(status);
  const bool newly_refused = !misconfigured_.exchange(refused) && refused;
  if (!status.ok() && (!failing_ || newly_refused))
    log_.Warn("the history is failing", {{"error", Message(status)}});
  if (status.ok() && failing_) log_.Info("the history works again");
  failing_ = !status.ok();
}

}  // namespace precision
