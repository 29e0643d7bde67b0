#include "server/service/history/history.h"

#include <absl/time/clock.h>
#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <chrono>
#include <future>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/core/base/mutex.h"
#include "server/core/report/presentation.h"
#include "server/service/history/compare.h"
#include "server/service/history/insertion.h"
#include "server/service/history/regressions.h"
#include "server/service/history/reports.h"
#include "server/service/history/schema.h"
#include "server/service/history/sides.h"

namespace precision {
namespace {

constexpr int kReaders = 4;
constexpr auto kReadTimeout = std::chrono::seconds(30);
constexpr auto kMigrationTimeout = std::chrono::minutes(20);
constexpr size_t kAcceptedAtOnce = 100;
// Background work takes at most a fifth of one thread.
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

}  // namespace

History::History(HistoryOptions options, const std::string& state_dir, Descriptor lock,
                 const Log& log)
    : options_(std::move(options)),
      sqlite_path_(state_dir + "/history.sqlite"),
      lock_(std::move(lock)),
      log_(log),
      writer_([this] { return Connect(StoreTimeout(options_)); }, StoreTimeout(options_)),
      readers_([this] { return Connect(kReadTimeout); }, kReaders, kReadTimeout) {
  if (!state_dir.empty()) journal_.emplace(state_dir + "/journal", options_.max_journal_bytes);
}

History::Stored History::Store(const v1::CheckReport& whole, const v1::CheckReport& kept) {
  Record record(whole);
  record.body = kept.SerializeAsString();
  const StatusOr<bool> fresh = writer_.Write(std::move(record));
  if (fresh.ok()) return {v1::CheckReport::STORAGE_STORED, !*fresh};
  if (!journal_ || absl::IsDataLoss(fresh.status()))
    return {v1::CheckReport::STORAGE_NOT_STORED, false, fresh.status()};
  const Status added = journal_->Add(whole, kept.SerializeAsString());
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
  std::unique_ptr<History> history(new History(options, state_dir, std::move(lock), log));
  const Status reached = history->writer_.Run([](Database& /*database*/) { return OkStatus(); });
  if (sqlite || !absl::IsUnavailable(reached)) RETURN_IF_ERROR(reached);
  history->Maintain();
  history->ticker_.emplace(kMaintenanceInterval, [raw = history.get()] { raw->Maintain(); });
  return history;
}

StatusOr<DatabasePtr> History::Connect(std::chrono::milliseconds timeout) {
  const auto open = [this](std::chrono::milliseconds patience) {
    return options_.database.empty() ? OpenSqlite(sqlite_path_, patience)
                                     : OpenPostgres(options_.database, patience);
  };
  ASSIGN_OR_RETURN(DatabasePtr database, open(timeout));
  if (!migrated_) {
    RETURN_IF_ERROR(Migrate(*database, [&] { return open(kMigrationTimeout); }));
    RETURN_IF_ERROR(AdoptMinRatio(*database, options_.drift_min_ratio));
    migrated_ = true;
  }
  return database;
}

Status History::RefreshDrifts(const v1::SeriesFilter& filter, absl::Time deadline) {
  const auto refresh = [&](KeyRange left) -> Status {
    while (absl::Now() < deadline) {
      ASSIGN_OR_RETURN(const std::vector<Analysis> analyses,
                       Read(Analyse, filter, left, options_.drift_min_ratio));
      if (analyses.empty()) break;
      RETURN_IF_ERROR(
          writer_.Run([&](Database& database) { return SaveAnalyses(database, analyses); }));
      left.after = analyses.back().series;
    }
    return OkStatus();
  };
  // Keys are hexadecimal. One half is analysed while the database reads the other.
  std::future<Status> upper = std::async(std::launch::async, refresh, KeyRange{"8", "g"});
  RETURN_IF_ERROR(refresh({"", "8"}));
  RETURN_IF_ERROR(upper.get());
  ASSIGN_OR_RETURN(std::vector<DriftCount> counts, Read(CountDrifts));
  const Lock lock(mutex_);
  drift_counts_ = std::move(counts);
  return OkStatus();
}

StatusOr<v1::AcceptDriftsResponse> History::AcceptDrifts(const v1::AcceptDriftsRequest& request) {
  const v1::SeriesFilter& filter = request.filter();
  const std::string& regression = request.regression_id();
  RETURN_IF_ERROR(RefreshDrifts(regression.empty() ? filter : v1::SeriesFilter()));
  if (!filter.series_id().empty()) {
    v1::GetSeriesRequest known;
    known.set_series_id(filter.series_id());
    RETURN_IF_ERROR(Read(GetSeries, known, options_.drift_min_ratio).status());
  }
  std::vector<v1::Drift> drifts;
  if (regression.empty()) {
    ASSIGN_OR_RETURN(drifts, Read(OpenDrifts, filter));
  } else {
    ASSIGN_OR_RETURN(std::vector<DriftGroup> groups, Read(FindRegressions, filter));
    const auto found = std::ranges::find(groups, regression, [](const DriftGroup& group) {
      return group.regression.regression_id();
    });
    if (found == groups.end())
      return Error(StatusCode::kNotFound, "no open regression has the id \"{}\"", regression);
    drifts = std::move(found->drifts);
  }
  v1::AcceptDriftsResponse response;
  if (!regression.empty()) {
    ASSIGN_OR_RETURN(const std::vector<v1::Drift> all, Read(OpenDrifts, filter));
    std::map<std::string_view, std::string_view> first_steps;
    for (const v1::Drift& drift : all)
      first_steps.try_emplace(drift.series_id(), drift.first_bad_build());
    response.set_earlier_count(std::ranges::count_if(drifts, [&](const v1::Drift& drift) {
      return first_steps[drift.series_id()] != drift.first_bad_build();
    }));
  }
  const int64_t now = absl::ToUnixMicros(absl::Now());
  // Only a series' first step, and in the order in which every writer locks them.
  std::ranges::stable_sort(drifts, {}, &v1::Drift::series_id);
  const auto same = [](const auto& a, const auto& b) { return a.series_id() == b.series_id(); };
  drifts.erase(std::unique(drifts.begin(), drifts.end(), same), drifts.end());
  for (size_t first = 0; first < drifts.size(); first += kAcceptedAtOnce) {
    const auto some =
        std::span(drifts).subspan(first, std::min(kAcceptedAtOnce, drifts.size() - first));
    RETURN_IF_ERROR(
        writer_.Run([&](Database& database) { return AcceptLevels(database, some, now); }));
    for (const v1::Drift& drift : some) {
      log_.Info("drift accepted", {{"series", drift.series_id()},
                                   {"op", drift.op()},
                                   {"first_bad_build", drift.first_bad_build()},
                                   {"rise", RiseText(drift)}});
    }
  }
  RETURN_IF_ERROR(RefreshDrifts(filter));
  ASSIGN_OR_RETURN(const std::vector<v1::Drift> left, Read(OpenDrifts, filter));
  std::set<std::string_view> open;
  for (const v1::Drift& drift : left) open.insert(drift.series_id());
  response.set_accepted_count(std::ssize(drifts));
  response.set_still_open_count(std::ranges::count_if(
      drifts, [&](const v1::Drift& drift) { return open.contains(drift.series_id()); }));
  return response;
}

StatusOr<v1::Comparison> History::Reader::Compare(const v1::CompareRequest& request) const {
  const Lock lock(history_.comparing_);
  return Read(CompareSides, request, drift_min_ratio());
}

StatusOr<v1::UndoAcceptResponse> History::Reader::UndoAccept(
    const v1::UndoAcceptRequest& request) const {
  RETURN_IF_ERROR(Require(Permission::kSubmit));
  v1::UndoAcceptResponse response;
  RETURN_IF_ERROR(history_.writer_.Run([&](Database& database) -> Status {
    ASSIGN_OR_RETURN(const int64_t count, UndoLatestAccept(database, request.filter()));
    response.set_series_count(count);
    return OkStatus();
  }));
  if (response.series_count() == 0)
    return absl::NotFoundError("no series that matches has an acceptance to take back");
  history_.log_.Info("drift acceptance undone",
                     {{"series", std::to_string(response.series_count())}});
  RETURN_IF_ERROR(RefreshDrifts(request.filter()));
  return response;
}

Status History::Reader::ExpectFailures(const v1::ExpectFailuresRequest& request) const {
  RETURN_IF_ERROR(Require(Permission::kSubmit));
  return history_.writer_.Run([&](Database& database) {
    return precision::ExpectFailures(database, request, absl::ToUnixMicros(absl::Now()));
  });
}

Status History::KeepTensors(const v1::KeptTensors& kept) {
  return writer_.Run([&](Database& database) { return precision::KeepTensors(database, kept); });
}

std::vector<DriftCount> History::drift_counts() const {
  const Lock lock(mutex_);
  return drift_counts_;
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
  Status status =
      journal_ ? journal_->Replay(writer_, absl::Now() + kMaintenanceBudget) : OkStatus();
  if (status.ok()) status = DeleteExpired();
  if (status.ok() && migrated_) {
    status = RefreshDrifts({}, absl::Now() + kMaintenanceBudget);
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
