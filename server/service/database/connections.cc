#include "server/service/database/connections.h"

#include <absl/cleanup/cleanup.h>

namespace precision {

Status Connections::Run(absl::FunctionRef<Status(Database&)> work) {
  DatabasePtr database;
  {
    const auto deadline = Condition::Clock::now() + timeout_;
    const Lock lock(mutex_);
    while (free_.empty() && returned_.WaitUntil(mutex_, deadline)) {
    }
    if (free_.empty()) return absl::UnavailableError("every connection to the history is busy");
    database = std::move(free_.back());
    free_.pop_back();
  }
  const absl::Cleanup give_back = [&] {
    const Lock lock(mutex_);
    free_.push_back(std::move(database));
    returned_.notify_one();
  };
  const auto attempt = [&] {
    Status status = work(*database);
    if (absl::IsUnavailable(status) || absl::IsFailedPrecondition(status) ||
        absl::IsDataLoss(status))
      database = nullptr;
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
