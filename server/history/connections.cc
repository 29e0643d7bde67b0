#include "server/history/connections.h"

#include <absl/cleanup/cleanup.h>

namespace precision {

Status Connections::Run(absl::FunctionRef<Status(Database&)> work) {
  std::unique_lock lock(mutex_);
  if (!returned_.wait_for(lock, timeout_, [this] { return !free_.empty(); })) {
    return absl::UnavailableError("every connection to the history is busy");
  }
  DatabasePtr database = std::move(free_.back());
  free_.pop_back();
  lock.unlock();
  const absl::Cleanup give_back = [&] {
    lock.lock();
    free_.push_back(std::move(database));
    returned_.notify_one();
  };
  const auto attempt = [&] {
    Status status = work(*database);
    if (absl::IsUnavailable(status) || absl::IsFailedPrecondition(status)) database = nullptr;
    return status;
  };
  if (database != nullptr) {
    const auto start = std::chrono::steady_clock::now();
    Status status = attempt();
    if (!absl::IsUnavailable(status) || std::chrono::steady_clock::now() - start >= timeout_)
      return status;
  }
  ASSIGN_OR_RETURN(database, connect_());
  return attempt();
}

}  // namespace precision
