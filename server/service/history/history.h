// The stored reports: opening the database, and the work that goes on in the background.
#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "server/core/base/descriptor.h"
#include "server/core/base/mutex.h"
#include "server/service/history/series.h"
#include "server/service/history/writer.h"
#include "server/service/runtime/log.h"
#include "server/service/runtime/ticker.h"

namespace precision {

struct HistoryOptions {
  std::string database;  // A postgresql:// URL; empty for SQLite in the state directory.
  double store_timeout_seconds = 5;
  double retention_days = 0;  // 0 keeps everything.
  double drift_min_ratio = 1.5;
};

// Safe from any thread.
class History {
 public:
  // An SQLite file belongs to one process, and a second gets an error. A PostgreSQL server that
  // is down is no error: checks go on, and are stored again once it is back. `log` must outlive
  // the history.
  static StatusOr<std::unique_ptr<History>> Open(const HistoryOptions& options,
                                                 const std::string& state_dir, const Log& log);

  // See Writer::Write.
  StatusOr<bool> Store(Record record) { return writer_.Write(std::move(record)); }

  // Calls one of the functions in reports.h or series.h with a connection.
  template <typename Function, typename... Args>
  auto Read(Function function, const Args&... args) {
    return readers_.Call(function, args...);
  }

  // Brings the drifts of the matching series up to date with all that was stored before the call.
  // With a deadline, it stops there and leaves the rest for later.
  Status RefreshDrifts(const v1::SeriesFilter& filter,
                       absl::Time deadline = absl::InfiniteFuture());
  // Returns how many there were.
  StatusOr<int64_t> AcceptDrifts(const v1::SeriesFilter& filter);

  // As of the last refresh, so it never waits for the database.
  std::vector<DriftCount> drift_counts() const;
  double drift_min_ratio() const { return options_.drift_min_ratio; }

 private:
  History(HistoryOptions options, const std::string& sqlite_path, Descriptor lock, const Log& log);

  StatusOr<DatabasePtr> Connect(std::chrono::milliseconds timeout);
  Status DeleteExpired();
  void Maintain();

  const HistoryOptions options_;
  const std::string sqlite_path_;
  const Descriptor lock_;
  const Log& log_;
  std::atomic<bool> migrated_ = false;
  Writer writer_;
  Connections readers_;
  mutable Mutex mutex_;
  std::vector<DriftCount> drift_counts_ ABSL_GUARDED_BY(mutex_);
  // For the ticker's thread.
  absl::Time next_deletion_ = absl::InfinitePast();
  bool failing_ = false;
  std::optional<Ticker> ticker_;
};

}  // namespace precision
