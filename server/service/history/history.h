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
#include "server/service/access/principal.h"
#include "server/service/history/confined.h"
#include "server/service/history/journal.h"
#include "server/service/history/retention.h"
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
  int64_t max_journal_bytes = int64_t{1} << 30;
};

// Safe from any thread.
class History {
 public:
  // An SQLite file belongs to one process, and a second gets an error. A PostgreSQL server that
  // is down is no error, but one that refuses the role or lacks the database is. `log` must outlive
  // the history.
  static StatusOr<std::unique_ptr<History>> Open(const HistoryOptions& options,
                                                 const std::string& state_dir, const Log& log);

  struct Stored {
    v1::CheckReport::Storage storage;
    bool repeat = false;
    Status why_not = {};
  };
  // Stores `kept`, with the figures of `whole`, or else puts it in the journal.
  Stored Store(const v1::CheckReport& whole, const v1::CheckReport& kept);
  // Stores all that the journal holds.
  Status CatchUp() {
    return journal_ ? journal_->Replay(writer_, absl::InfiniteFuture()) : OkStatus();
  }

  int64_t journal_bytes() const { return journal_ ? journal_->bytes() : 0; }
  int64_t dropped_reports() const { return journal_ ? journal_->dropped() : 0; }
  // Whether the database, which was down at the start, has since refused this server.
  bool misconfigured() const { return misconfigured_; }

  // Whether the schema is old, and another's lock keeps it so.
  bool awaits_migration() const { return awaits_migration_; }

  // The history as one caller may use it. It is the only way to a query from outside.
  class Reader {
   public:
    // Calls one of the functions in reports.h or series.h with a connection.
    template <typename Function, typename... Args>
    auto Read(Function function, const Args&... args) const
        -> std::invoke_result_t<Function, Database&, const Args&...> {
      RETURN_IF_ERROR(Require(Permission::kRead));
      return Select(function, args...);
    }
    Status RefreshDrifts(const v1::SeriesFilter& filter,
                         absl::Time deadline = absl::InfiniteFuture()) const {
      return history_.RefreshDrifts(filter, deadline);
    }
    // One runs at a time, and the others wait with no connection or memory. Errors from here on
    // are those of HistoryService.
    StatusOr<v1::Comparison> Compare(const v1::CompareRequest& request) const;
    StatusOr<v1::AcceptDriftsResponse> AcceptDrifts(const v1::AcceptDriftsRequest& request) const;
    StatusOr<v1::UndoAcceptResponse> UndoAccept(const v1::UndoAcceptRequest& request) const;
    Status ExpectFailures(const v1::ExpectFailuresRequest& request) const;
    Status KeepTensors(const v1::KeptTensors& kept) const;
    StatusOr<std::string> ProjectOf(const std::string& report_id) const;

    double drift_min_ratio() const { return history_.options_.drift_min_ratio; }
    const Principal& who() const { return who_; }

   private:
    friend class History;
    Reader(History& history, Principal who) : history_(history), who_(std::move(who)) {}
    Status Require(Permission needed) const {
      return who_.May(needed) ? OkStatus() : absl::PermissionDeniedError("the role is lacking");
    }
    template <typename Function, typename... Args>
    auto Select(Function function, const Args&... args) const
        -> std::invoke_result_t<Function, Database&, const Args&...> {
      return history_.readers_.Call([&](Database& whole) {
        ConfinedDatabase database(whole, who_);
        return function(database, args...);
      });
    }
    Status Write(absl::FunctionRef<Status(Database&)> work) const;

    History& history_;
    Principal who_;
  };
  Reader For(const Principal& who) { return {*this, who}; }

  // Brings the drifts of the matching series up to date with all that was stored before the call.
  // With a deadline, it stops there and leaves the rest for later.
  Status RefreshDrifts(const v1::SeriesFilter& filter,
                       absl::Time deadline = absl::InfiniteFuture());

  // As of the last refresh, so it never waits for the database.
  std::vector<DriftCount> drift_counts() const;

 private:
  History(HistoryOptions options, const std::string& state_dir, Descriptor lock, const Log& log);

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
  std::optional<Journal> journal_;
  Writer writer_;
  Connections readers_;
  Mutex comparing_;
  mutable Mutex mutex_;
  std::vector<DriftCount> drift_counts_ ABSL_GUARDED_BY(mutex_);
  // For the ticker's thread.
  absl::Time next_deletion_ = absl::InfinitePast();
  std::optional<Sweep> sweep_;
  bool failing_ = false;
  absl::Time next_indexing_ = absl::InfinitePast();
  std::optional<Ticker> ticker_;
};

}  // namespace precision
