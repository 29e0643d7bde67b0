// Files by their SHA-256, under a size cap.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/core/base/mutex.h"
#include "server/core/tensor/file_source.h"

namespace precision {

// A file lives at sha256/<its first two digits>/<its digest>. All state is in the folder, so that
// replicas can share it: a file's access time is when it was last used, and whoever uses or
// uploads one holds a lock on it. Its owners are files in the folder of the same path below
// owners/. Safe from any thread.
class GoldenStore {
 public:
  // Gives the next bytes of an upload, valid until the next call, or none at its end.
  using NextBytes = std::function<StatusOr<std::string_view>()>;

  static StatusOr<std::unique_ptr<GoldenStore>> Create(const std::string& folder,
                                                       int64_t max_bytes);

  // Counts as a use.
  StatusOr<bool> Contains(const std::string& digest) const;
  // FAILED_PRECONDITION if it is missing. It is not evicted while its bytes are held.
  StatusOr<OpenedFile> Open(const std::string& digest) const;
  // RESOURCE_EXHAUSTED if there is no room, even after evicting all that is not in use.
  Status Add(const std::string& digest, int64_t size, const NextBytes& next);

  // Unlike Contains, it is no use.
  bool Holds(const std::string& digest) const;

  // An owner is any text. It is forgotten when the file is evicted.
  Status AddOwner(const std::string& digest, const std::string& owner) const;
  StatusOr<std::vector<std::string>> Owners(const std::string& digest) const;

  // What Open gives for a file that is not there.
  static Status Missing(const std::string& digest);

 private:
  std::filesystem::path OwnersOf(const std::filesystem::path& file) const;
  void ForgetOwners(const std::filesystem::path& file) const;
  GoldenStore(std::filesystem::path folder, int64_t max_bytes)
      : folder_(std::move(folder)), max_bytes_(max_bytes) {}

  StatusOr<std::filesystem::path> PathOf(const std::string& digest) const;
  Status Publish(const std::filesystem::path& upload, const std::filesystem::path& path,
                 int64_t size);
  Status MakeRoom(int64_t size) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Status Measure() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Evict(int64_t size) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void RemoveAbandonedUploads() const;

  const std::filesystem::path folder_;
  const int64_t max_bytes_;
  Mutex mutex_;
  int64_t arriving_ ABSL_GUARDED_BY(mutex_) = 0;  // The declared bytes of the uploads in progress.
  // As last measured, plus what this process has added since.
  int64_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::chrono::steady_clock::time_point next_measure_ ABSL_GUARDED_BY(mutex_);
  // When each file was used, in nanoseconds, as last measured. The oldest is last.
  std::vector<std::pair<int64_t, std::string>> by_use_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace precision
