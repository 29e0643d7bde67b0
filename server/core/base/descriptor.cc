#include "server/core/base/descriptor.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>

namespace precision {

Descriptor::~Descriptor() {
  if (valid()) close(fd_);
}

Status Descriptor::ReadAt(int64_t offset, int64_t size, void* out) const {
  for (int64_t done = 0; done < size;) {
    const ssize_t got = pread(fd_, static_cast<char*>(out) + done, size - done, offset + done);
    if (got == 0) return absl::AbortedError("the file was truncated while it was read");
    if (got < 0 && errno != EINTR) return FileError(errno);
    if (got > 0) done += got;
  }
  return OkStatus();
}

Status Descriptor::WriteAt(int64_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t put = pwrite(fd_, bytes.data(), bytes.size(), offset);
    if (put < 0 && errno == EINTR) continue;
    if (put < 0) return FileError(errno);
    offset += put;
    bytes.remove_prefix(put);
  }
  return OkStatus();
}

Status Descriptor::Sync() const {
  // Some network file systems cannot sync a folder, and have no need to.
  return fsync(fd_) == 0 || errno == EINVAL ? OkStatus() : FileError(errno);
}

Status SyncFolder(const std::string& path) {
  const Descriptor folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return folder.valid() ? folder.Sync() : FileError(errno);
}

Status CreateFolders(const std::string& path) {
  std::filesystem::path so_far;
  for (const std::filesystem::path& name : std::filesystem::path(path)) {
    so_far /= name;
    std::error_code error;
    if (std::filesystem::create_directory(so_far, error))
      RETURN_IF_ERROR(SyncFolder(so_far / ".."));
    if (error) return FileError(error.value());
  }
  return OkStatus();
}

// These two go without offsets, so that pipes and terminals work as well as files.

StatusOr<std::string> ReadWholeFile(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.valid()) return Within(path, FileError(errno));
  std::string content;
  std::array<char, 16384> buffer;
  while (const ssize_t got = read(file.get(), buffer.data(), buffer.size())) {
    if (got < 0 && errno != EINTR) return Within(path, FileError(errno));
    if (got > 0) content.append(buffer.data(), got);
  }
  return content;
}

Status WriteWholeFile(const std::string& path, std::string_view content) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!file.valid()) return Within(path, FileError(errno));
  while (!content.empty()) {
    const ssize_t put = write(file.get(), content.data(), content.size());
    if (put < 0 && errno != EINTR) return Within(path, FileError(errno));
    if (put > 0) content.remove_prefix(put);
  }
  return OkStatus();
}

}  // namespace precision
