#include "server/core/tensor/file_source.h"

#include <absl/time/time.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <filesystem>
#include <utility>

#include "server/core/tensor/mapping.h"

namespace precision {
namespace {

namespace fs = std::filesystem;

// A file's first pages may be unlike the rest.
constexpr int kWindowsToTell = 3;

class FileSource final : public ByteSource {
 public:
  FileSource(Descriptor file, std::string path, const struct stat& opened)
      : file_(std::move(file)), path_(std::move(path)), opened_(opened) {}

  int64_t size() const override { return opened_.st_size; }

  StatusOr<const uint8_t*> View(int64_t offset, int64_t size, uint8_t* scratch) const override {
    RETURN_IF_ERROR(file_.ReadAt(offset, size, scratch));
    return scratch;
  }

  std::shared_ptr<const uint8_t> Map(int64_t offset, int64_t size) const override {
    if (small_pages_ >= kWindowsToTell || !MayMap(file_.get())) return nullptr;
    std::shared_ptr<const uint8_t> window = MapWindow(file_.get(), offset, size, lost_);
    if (window != nullptr && size >= kLeastMappedBytes)
      small_pages_ += HasHugePages(window.get(), size) ? -1 : 1;
    return window;
  }

  Status Verify() override {
    struct stat now {};
    if (fstat(file_.get(), &now) != 0) return FileError(errno);
    if (now.st_size != opened_.st_size || now.st_mtim.tv_sec != opened_.st_mtim.tv_sec ||
        now.st_mtim.tv_nsec != opened_.st_mtim.tv_nsec) {
      return absl::AbortedError("the file changed while it was read");
    }
    if (stat(path_.c_str(), &now) == 0 &&
        (now.st_ino != opened_.st_ino || now.st_dev != opened_.st_dev)) {
      return absl::AbortedError("the file was replaced while it was read");
    }
    if (lost_) return absl::AbortedError("a part of the file vanished while it was read");
    return OkStatus();
  }

 private:
  Descriptor file_;
  std::string path_;
  struct stat opened_;
  mutable std::atomic<bool> lost_ = false;
  mutable std::atomic<int> small_pages_ = 0;  // The windows that had them, less the others.
};

class ReopeningSource final : public ByteSource {
 public:
  ReopeningSource(const OpenedFile& file, std::function<StatusOr<OpenedFile>()> open)
      : id_(file.id), size_(file.bytes->size()), modified_(file.modified), open_(std::move(open)) {}

  int64_t size() const override { return size_; }

  StatusOr<const uint8_t*> View(int64_t offset, int64_t size, uint8_t* scratch) const override {
    ASSIGN_OR_RETURN(const SourcePtr file, Open());
    return file->View(offset, size, scratch);
  }

  Status Verify() override { return Open().status(); }

 private:
  StatusOr<SourcePtr> Open() const {
    ASSIGN_OR_RETURN(const OpenedFile now, open_());
    if (now.id != id_ || now.bytes->size() != size_ || now.modified != modified_)
      return absl::AbortedError("the file changed while it was read");
    return now.bytes;
  }

  const std::string id_;
  const int64_t size_;
  const int64_t modified_;
  const std::function<StatusOr<OpenedFile>()> open_;
};

StatusOr<struct stat> StatRegular(const Descriptor& file) {
  struct stat info {};
  if (!file.valid() || fstat(file.get(), &info) != 0) return FileError(errno);
  if (S_ISDIR(info.st_mode)) return Invalid("it is a folder, not a regular file");
  if (!S_ISREG(info.st_mode)) return Invalid("it is a pipe, socket or device, not a regular file");
  return info;
}

StatusOr<OpenedFile> Adopt(Descriptor file, const std::string& path) {
  ASSIGN_OR_RETURN(const struct stat info, StatRegular(file));
  // Doubles the kernel's read-ahead, which is what a file outside the page cache waits for.
  posix_fadvise(file.get(), 0, 0, POSIX_FADV_SEQUENTIAL);
  return OpenedFile{std::make_shared<FileSource>(std::move(file), path, info),
                    fmt::format("{}:{}", info.st_dev, info.st_ino),
                    absl::ToUnixNanos(absl::TimeFromTimespec(info.st_mtim))};
}

// Opens `target`, which is `path` or another name for the same file.
StatusOr<OpenedFile> OpenAs(const std::string& target, const std::string& path) {
  return Adopt(Descriptor(open(target.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)),
               path);
}

Status CheckSpelling(const std::string& path) {
  if (path.empty()) return Invalid("the path is empty");
  if (path.find('\0') != std::string::npos) return Invalid("the path holds a NUL byte");
  return OkStatus();
}

}  // namespace

StatusOr<OpenedFile> OpenFile(const std::string& path) {
  RETURN_IF_ERROR(CheckSpelling(path));
  return OpenAs(path, path);
}

StatusOr<OpenedFile> AdoptFile(Descriptor file) { return Adopt(std::move(file), ""); }

SourcePtr Reopening(const OpenedFile& file, std::function<StatusOr<OpenedFile>()> open) {
  return std::make_shared<ReopeningSource>(file, std::move(open));
}

StatusOr<DataRoots> DataRoots::Create(const std::vector<std::string>& folders) {
  DataRoots roots;
  for (const std::string& folder : folders) {
    std::error_code error;
    const fs::path resolved = fs::canonical(folder, error);
    if (error) return Within("data root " + folder, FileError(error.value()));
    if (!fs::is_directory(resolved, error)) return Invalid("data root {}: not a folder", folder);
    roots.roots_.push_back((resolved / "").string());
  }
  return roots;
}

bool DataRoots::Contains(const std::string& resolved) const {
  const std::string as_folder = resolved + "/";
  return std::ranges::any_of(roots_, [&](const auto& root) { return as_folder.starts_with(root); });
}

StatusOr<OpenedFile> DataRoots::Open(const std::string& path) const {
  if (roots_.empty()) {
    return absl::PermissionDeniedError(
        "this server reads no paths; start it with --data-root, or send the bytes");
  }
  RETURN_IF_ERROR(CheckSpelling(path));
  const std::string full = path[0] == '/' ? path : roots_[0] + path;
  Status outside = absl::PermissionDeniedError("the path is outside the server's data roots");
  std::error_code error;
  // O_PATH pins the file without opening it. Asking the kernel where the pinned file is, and
  // opening that very file, leaves no moment at which a swapped link could redirect the read.
  const Descriptor pinned(open(full.c_str(), O_PATH | O_CLOEXEC));
  if (!pinned.valid()) {
    Status failure = FileError(errno);
    // One answer for all paths outside, so that a caller cannot learn which of them exist.
    fs::path nearest = fs::weakly_canonical(full, error);
    if (error) nearest = fs::path(full).lexically_normal();
    return Contains(nearest.string()) ? failure : outside;
  }
  const std::string alias = fmt::format("/proc/self/fd/{}", pinned.get());
  const fs::path resolved = fs::read_symlink(alias, error);
  if (error) return Error(StatusCode::kUnavailable, "cannot read /proc: {}", error.message());
  if (!Contains(resolved.string())) return outside;
  RETURN_IF_ERROR(StatRegular(pinned).status());
  return OpenAs(alias, full);
}

}  // namespace precision
