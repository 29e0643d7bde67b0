// Group commit: the reports that arrive during one transaction share the next.
#pragma once

#include <chrono>
#include <future>
#include <memory>
#include <thread>
#include <vector>

#include "server/core/base/mutex.h"
#include "server/service/database/connections.h"
#include "server/service/records/record.h"

namespace precision {

// Safe from any thread.
class Writer {
 public:
  Writer(Connector connect, std::chrono::milliseconds timeout);
  ~Writer();

  // Returns, once it is committed, whether the record is new. UNAVAILABLE at the timeout, even if
  // the disk has hung, and at once while an earlier write is overdue; the record may still be
  // stored later.
  StatusOr<bool> Write(Record record);

  using Outcomes = std::vector<StatusOr<bool>>;
  // Stores them on the calling thread. One that the database refuses costs no other its place.
  Outcomes WriteNow(const std::vector<Record>& records);

  // Runs other writes between two groups, so that they never contend for SQLite's one lock.
  Status Run(absl::FunctionRef<Status(Database&)> work) { return connection_.Run(work); }

 private:
  using Clock = std::chrono::steady_clock;

  struct Group {
    std::vector<Record> records;
    std::promise<Outcomes> promise;
    std::shared_future<Outcomes> fresh = promise.get_future().share();
  };

  void Work();

  const std::chrono::milliseconds timeout_;
  Connections connection_;
  Mutex mutex_;
  Condition wake_;
  std::unique_ptr<Group> next_ ABSL_GUARDED_BY(mutex_) = std::make_unique<Group>();
  Clock::time_point overdue_at_ ABSL_GUARDED_BY(mutex_) = Clock::time_point::max();
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace precision
