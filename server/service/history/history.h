// The stored reports: opening the database, and the work that goes on in the background.
#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/core/base/descriptor.h"
#include "server/core/base/mutex.h"
#include "server/service/drift/series.h"
#include "server/service/records/journal.h"
#include "server/service/records/retention.h"
#include "server/service/records/writer.h"
#include "server/service/runtime/log.h"
#include "server/service/runtime/ticker.h"
#include "server/service/searches/kernels.h"

namespace precision {

struct HistoryOptions {
  std::string database;  // A postgresql:// URL; empty for SQLite in the state directory.
  double store_timeout_seconds = 5;
  double retention_days = 0;  // 0 keeps everything.
  double drift_min_ratio = 1.5;
  int64_t max_journal_bytes = int64_t{1} << 30;
};

// Queries go through a CallerHistory. Safe from any thread.
class History {
 public:
  // An SQLite file belongs to one process, and a second gets an error. A PostgreSQL server that
  // is down is no error, but one that refuses the role or lacks the database is. `log` must outlive
  // the history.
  static StatusOr<std::unique_ptr<History>> Open(const HistoryOptions& options,
                                                 const std::string& state_dir, const Log& log);

  struct Stored {
    v1::CheckReport::Storage storage;
    bool repeat = false;  // For a search: it is not the call that first ended it.
    Status why_not = {};
  };
  // Stores `kept`, with the figures of `whole`, or else puts it in the journal.
  Stored Store(const v1::CheckReport& whole, const v1::CheckReport& kept);
  // Stores all that the journal holds.
  Status CatchUp() { return journal_.Replay(writer_, absl::InfiniteFuture()); }

  int64_t journal_bytes() const { return journal_.bytes(); }
  int64_t dropped_reports() const { return journal_.dropped(); }
  // Whether the database, which was down at the start, has since refused this server.
  bool misconfigured() const { return misconfigured_; }

  // Whether the schema is old, and another's lock keeps it so.
  bool awaits_migration() const { return awaits_migration_; }

  // Brings the drifts of the matching series up to date with all that was stored before the call.
  // With a deadline, it stops there and leaves the rest for later.
  Status RefreshDrifts(const v1::SeriesFilter& filter,
                       absl::Time deadline = absl::InfiniteFuture());

  // As of the last refresh, so it never waits for the database.
  std::vector<DriftCount> drift_counts() const;

  // The same two for the kernels.
  Status RefreshKernels(const v1::SeriesFilter& filter,
                        absl::Time deadline = absl::InfiniteFuture());
  std::vector<FindingCount> finding_counts() const;

  // For a search that has just begun. It gives none rather than wait long or fail. The caller must
  // have the subject's project.
  std::vector<std::string> EarlierReplays(const v1::Subject& subject);

 private:
  friend class CallerHistory;

  History(HistoryOptions options, const std::string& state_dir, const std::string& journal,
          Descriptor lock, const Log& log);

  StatusOr<DatabasePtr> Dial(std::chrono::milliseconds timeout) const;
  // The same, with the schema up to date.
  StatusOr<DatabasePtr> Connect(std::chrono::milliseconds timeout);
  Status Prepare(Database& database);
  void BuildIndexes();
  Status DeleteExpired();
  void Maintain();

  const HistoryOptions options_;
  const std::string sqlite_path_;
  const Descriptor lock_;
  const Log& log_;
  std::atomic<bool> migrated_ = false;
  std::atomic<bool> misconfigured_ = false;
  std::atomic<bool> awaits_migration_ = false;
  Mutex migrating_;
  absl::Time next_migration_ ABSL_GUARDED_BY(migrating_) = absl::InfinitePast();
  Status migration_ ABSL_GUARDED_BY(migrating_);
  Journal journal_;
  Writer writer_;
  Connections readers_;
  Connections hasty_readers_;  // For what a test waits for, and can do without.
  Mutex comparing_;
  mutable Mutex mutex_;
  std::vector<DriftCount> drift_counts_ ABSL_GUARDED_BY(mutex_);
  std::vector<FindingCount> finding_counts_ ABSL_GUARDED_BY(mutex_);
  // For the ticker's thread.
  absl::Time next_deletion_ = absl::InfinitePast();
  std::optional<Sweep> sweep_;
  bool failing_ = false;
  absl::Time next_indexing_ = absl::InfinitePast();
  std::optional<Ticker> ticker_;
};

}  // namespace precision
