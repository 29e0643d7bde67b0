// Reports that wait on disk for the database.

#pragma once

#include <atomic>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "server/service/records/writer.h"

namespace precision {

// A report is one file, which appears whole or not at all. Storing one twice changes nothing, so
// replicas share the folder without locks. Safe from any thread.
class Journal {
 public:
  Journal(std::filesystem::path folder, int64_t max_bytes)
      : folder_(std::move(folder)), max_bytes_(max_bytes) {}

  // `body` is what is kept of `whole`.
  Status Add(const v1::CheckReport& whole, const std::string& body);

  // Stores the reports, oldest first, until the deadline. Stops at the first outage.
  Status Replay(Writer& writer, absl::Time deadline);

  // As of the last Replay, plus what this process has added since.
  int64_t bytes() const { return bytes_; }
  // How many were damaged, or refused by the database.
  int64_t dropped() const { return dropped_; }

 private:
  std::vector<std::filesystem::path> Measure();

  const std::filesystem::path folder_;
  const int64_t max_bytes_;
  std::atomic<int64_t> bytes_ = 0;
  std::atomic<int64_t> dropped_ = 0;
  Mutex replaying_;
};

}  // namespace precision
