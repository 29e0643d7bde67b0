#pragma once

#include <chrono>
#include <utility>
#include <vector>

#include "server/core/base/mutex.h"
#include "server/service/database/database.h"

namespace precision {

// A few connections, opened when they are needed. Safe from any thread.
class Connections {
 public:
  Connections(Connector connect, int size, std::chrono::milliseconds timeout)
      : connect_(std::move(connect)), timeout_(timeout), free_(size) {}

  // Runs `work` on a connection. A connection that has lain idle may be to a server that has since
  // restarted, so if one fails, `work` runs once more on a new one.
  Status Run(absl::FunctionRef<Status(Database&)> work);

  // Run for a function that gives a StatusOr.
  template <typename Function, typename... Args>
  auto Call(Function function, const Args&... args) {
    std::invoke_result_t<Function, Database&, const Args&...> result;
    const Status status =
        Run([&](Database& database) { return (result = function(database, args...)).status(); });
    if (!status.ok()) result = status;
    return result;
  }

 private:
  const Connector connect_;
  const std::chrono::milliseconds timeout_;
  Mutex mutex_;
  Condition returned_;
  std::vector<DatabasePtr> free_ ABSL_GUARDED_BY(mutex_);  // Null for one that is not open.
};

}  // namespace precision
