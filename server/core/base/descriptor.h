// An owned file descriptor, and whole reads and writes on it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "server/core/base/status.h"

namespace precision {

class Descriptor {
 public:
  Descriptor() = default;
  // Takes over `fd`, which may be negative to mean none.
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  bool valid() const { return fd_ >= 0; }
  int get() const { return fd_; }

  // Reads exactly `size` bytes; ABORTED if the file ends first. Safe from several threads.
  Status ReadAt(int64_t offset, int64_t size, void* out) const;
  // Writes all of `bytes`.
  Status WriteAt(int64_t offset, std::string_view bytes) const;
  // Returns once what was written is on the disk.
  Status Sync() const;

 private:
  int fd_ = -1;
};

// Puts the folder's own list of names on the disk.
Status SyncFolder(const std::string& path);
// Creates it and any above it that are missing, so that they survive a power cut.
Status CreateFolders(const std::string& path);

// For small files such as certificates. Errors name the path.
StatusOr<std::string> ReadWholeFile(const std::string& path);
Status WriteWholeFile(const std::string& path, std::string_view content);

}  // namespace precision
