// Reports that wait on disk for the database.

#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "server/service/records/writer.h"

namespace precision {

// The reports that come while one file is being synced share the next. A file appears whole or not
// at all. Storing a report twice changes nothing, so replicas share the folder without locks. Safe
// from any thread.
class Journal {
 public:
  Journal(std::filesystem::path folder, int64_t max_bytes)
      : folder_(std::move(folder)), max_bytes_(max_bytes) {}

  // Returns once the report would survive a power cut. `body` is what is kept of `whole`.
  Status Add(const v1::CheckReport& whole, const std::string& body);

  // Stores the reports, oldest first, until the deadline. Stops at the first outage.
  Status Replay(Writer& writer, absl::Time deadline);

  // As of the last Replay, plus what this process has added since.
  int64_t bytes() const { return bytes_; }
  // How many were damaged, or refused by the database.
  int64_t dropped() const { return dropped_; }

 private:
  struct Group {
    std::string name;  // Its first report's time and id.
    std::string content;
    std::optional<Status> written;
  };

  Status Write(const Group& group) const;
  std::vector<std::filesystem::path> Measure();

  const std::filesystem::path folder_;
  const int64_t max_bytes_;
  std::atomic<int64_t> bytes_ = 0;
  std::atomic<int64_t> dropped_ = 0;
  Mutex replaying_;
  Mutex mutex_;
  Condition written_;
  std::shared_ptr<Group> next_ ABSL_GUARDED_BY(mutex_) = std::make_shared<Group>();
  bool writing_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace precision
