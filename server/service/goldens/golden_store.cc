#include "server/service/goldens/golden_store.h"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "server/core/base/descriptor.h"
#include "server/core/base/escape.h"
#include "server/core/base/random_id.h"
#include "server/core/base/sha256.h"
#include "server/core/check/error_detail.h"

namespace precision {
namespace {

namespace fs = std::filesystem;

// How long the uploads of other replicas may go uncounted.
constexpr auto kMeasureInterval = std::chrono::seconds(5);

// Measuring a large store takes at most this share of the time.
constexpr int kMeasureShare = 50;

int64_t UseTime(const struct stat& info) {
  return info.st_atim.tv_sec * 1'000'000'000 + info.st_atim.tv_nsec;
}

// Either code tells a client to send the bytes with its check.
Status StoreError(int number) {
  return Error(number == ENOSPC || number == EDQUOT ? StatusCode::kResourceExhausted
                                                    : StatusCode::kFailedPrecondition,
               "the golden store: {}", std::generic_category().message(number));
}

// Marks a file as used, and keeps it from eviction while the descriptor is open. Invalid if the
// file is missing.
StatusOr<Descriptor> Use(const fs::path& path) {
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.valid())
    return errno == ENOENT ? StatusOr<Descriptor>(Descriptor()) : StoreError(errno);
  if (flock(file.get(), LOCK_SH) != 0) return StoreError(errno);
  std::array<timespec, 2> times = {{{}, {0, UTIME_OMIT}}};
  clock_gettime(CLOCK_REALTIME, times.data());
  futimens(file.get(), times.data());
  return file;
}

bool RemoveUnlessLocked(const fs::path& path) {
  // NFS grants an exclusive lock only on a file that is open for writing.
  const Descriptor file(open(path.c_str(), O_RDWR | O_CLOEXEC));
  if (!file.valid()) return errno == ENOENT;
  return flock(file.get(), LOCK_EX | LOCK_NB) == 0 && unlink(path.c_str()) == 0;
}

Status SyncFolder(const fs::path& path) {
  const Descriptor folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  // SMB cannot sync a folder.
  return folder.valid() && (fsync(folder.get()) == 0 || errno == EINVAL) ? OkStatus()
                                                                         : StoreError(errno);
}

Status Receive(const Descriptor& file, const std::string& digest, int64_t size,
               const GoldenStore::NextBytes& next) {
  Sha256 hash;
  int64_t received = 0;
  while (true) {
    ASSIGN_OR_RETURN(const std::string_view bytes, next());
    if (bytes.empty()) break;
    if (std::ssize(bytes) > size - received)
      return Invalid("more than the {} bytes declared came", size);
    if (!file.WriteAt(received, bytes).ok()) return StoreError(errno);
    hash.Add(bytes);
    received += std::ssize(bytes);
  }
  if (received < size)
    return Invalid("the stream ended after {} of the {} bytes declared", received, size);
  if (const std::string found = hash.Finish(); found != digest) {
    return Invalid("the bytes have the SHA-256 {}, not the declared {}", found, digest);
  }
  return fsync(file.get()) == 0 ? OkStatus() : StoreError(errno);
}

}  // namespace

StatusOr<std::unique_ptr<GoldenStore>> GoldenStore::Create(const std::string& folder,
                                                           int64_t max_bytes) {
  std::unique_ptr<GoldenStore> store(new GoldenStore(folder, max_bytes));
  for (const char* const part : {"sha256", "incoming"}) {
    std::error_code error;
    fs::create_directories(store->folder_ / part, error);
    if (error) return Within(folder, FileError(error.value()));
  }
  store->RemoveAbandonedUploads();
  return store;
}

StatusOr<fs::path> GoldenStore::PathOf(const std::string& digest) const {
  if (digest.size() != 64 || digest.find_first_not_of("0123456789abcdef") != std::string::npos) {
    return Invalid("\"{}\" is not a SHA-256 in 64 lowercase hexadecimal digits",
                   Abbreviate(digest, 80));
  }
  return folder_ / "sha256" / digest.substr(0, 2) / digest;
}

StatusOr<bool> GoldenStore::Contains(const std::string& digest) const {
  ASSIGN_OR_RETURN(const fs::path path, PathOf(digest));
  ASSIGN_OR_RETURN(const Descriptor lock, Use(path));
  return lock.valid();
}

StatusOr<OpenedFile> GoldenStore::Open(const std::string& digest) const {
  ASSIGN_OR_RETURN(const fs::path path, PathOf(digest));
  ASSIGN_OR_RETURN(Descriptor lock, Use(path));
  if (!lock.valid()) return Missing(digest);
  return AdoptFile(std::move(lock));
}

Status GoldenStore::Missing(const std::string& digest) {
  return WithReason(
      v1::ErrorDetail::REASON_GOLDEN_EVICTED,
      Error(StatusCode::kFailedPrecondition, "the golden {} is not stored; upload it", digest));
}

bool GoldenStore::Holds(const std::string& digest) const {
  const StatusOr<fs::path> path = PathOf(digest);
  return path.ok() && access(path->c_str(), F_OK) == 0;
}

fs::path GoldenStore::OwnersOf(const fs::path& file) const {
  return folder_ / "owners" / file.parent_path().filename() / file.filename();
}

void GoldenStore::ForgetOwners(const fs::path& file) const {
  std::error_code ignored;
  fs::remove_all(OwnersOf(file), ignored);
}

Status GoldenStore::AddOwner(const std::string& digest, const std::string& owner) const {
  ASSIGN_OR_RETURN(const fs::path path, PathOf(digest));
  const fs::path record = OwnersOf(path) / Sha256::Of(owner);
  std::error_code error;
  if (fs::file_size(record, error) == owner.size()) return OkStatus();
  fs::create_directories(record.parent_path(), error);
  if (error) return StoreError(error.value());
  const Descriptor file(open(record.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0644));
  return file.valid() && file.WriteAt(0, owner).ok() ? OkStatus() : StoreError(errno);
}

StatusOr<std::vector<std::string>> GoldenStore::Owners(const std::string& digest) const {
  ASSIGN_OR_RETURN(const fs::path path, PathOf(digest));
  std::vector<std::string> owners;
  std::error_code error;
  for (fs::directory_iterator record(OwnersOf(path), error), end; !error && record != end;
       record.increment(error)) {
    // One that is half written would name another owner.
    const StatusOr<std::string> owner = ReadWholeFile(record->path());
    if (owner.ok() && Sha256::Of(*owner) == record->path().filename()) owners.push_back(*owner);
  }
  return owners;
}

Status GoldenStore::Add(const std::string& digest, int64_t size, const NextBytes& next) {
  ASSIGN_OR_RETURN(const fs::path path, PathOf(digest));
  if (size < 0) return Invalid("the size is negative");
  if (size > max_bytes_)
    return OverLimit("it has {} bytes, over max_golden_bytes ({})", size, max_bytes_);
  if (const Lock lock(mutex_); size <= max_bytes_ - arriving_) {
    arriving_ += size;
  } else {
    return OverLimit("the uploads in progress fill max_golden_bytes ({})", max_bytes_);
  }
  const fs::path upload = folder_ / "incoming" / RandomId();
  const Descriptor file(open(upload.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
  const absl::Cleanup finish = [&] {
    unlink(upload.c_str());
    const Lock lock(mutex_);
    arriving_ -= size;
  };
  if (!file.valid() || flock(file.get(), LOCK_SH) != 0) return StoreError(errno);
  RETURN_IF_ERROR(Receive(file, digest, size, next));
  return Publish(upload, path, size);
}

Status GoldenStore::Publish(const fs::path& upload, const fs::path& path, int64_t size) {
  const Lock lock(mutex_);
  ASSIGN_OR_RETURN(const Descriptor present, Use(path));
  if (present.valid()) return OkStatus();
  RETURN_IF_ERROR(MakeRoom(size));
  // Earlier releases evict a file and leave its owners.
  ForgetOwners(path);
  if (mkdir(path.parent_path().c_str(), 0755) == 0) {
    RETURN_IF_ERROR(SyncFolder(folder_ / "sha256"));
  }
  // Unlike a rename, a link never replaces a copy that another replica has put there and is
  // reading. SMB has no links.
  if (link(upload.c_str(), path.c_str()) != 0 && errno != EEXIST &&
      rename(upload.c_str(), path.c_str()) != 0)
    return StoreError(errno);
  bytes_ += size;
  RETURN_IF_ERROR(Use(path).status());
  return SyncFolder(path.parent_path());
}

Status GoldenStore::Measure() {
  const auto start = std::chrono::steady_clock::now();
  RemoveAbandonedUploads();
  by_use_.clear();
  bytes_ = 0;
  std::error_code error;
  for (fs::recursive_directory_iterator file(folder_ / "sha256", error), end; !error && file != end;
       file.increment(error)) {
    struct stat info {};
    if (stat(file->path().c_str(), &info) != 0 || !S_ISREG(info.st_mode)) continue;
    by_use_.emplace_back(UseTime(info), file->path());
    bytes_ += info.st_size;
  }
  if (error) return StoreError(error.value());
  std::ranges::sort(by_use_, std::greater());
  const auto end = std::chrono::steady_clock::now();
  next_measure_ =
      end + std::max<std::chrono::nanoseconds>(kMeasureInterval, kMeasureShare * (end - start));
  return OkStatus();
}

void GoldenStore::Evict(int64_t size) {
  for (; bytes_ + size > max_bytes_ && !by_use_.empty(); by_use_.pop_back()) {
    const auto& [used, path] = by_use_.back();
    struct stat info {};
    if (stat(path.c_str(), &info) == 0 && UseTime(info) == used && RemoveUnlessLocked(path)) {
      bytes_ -= info.st_size;
      ForgetOwners(path);
    }
  }
}

Status GoldenStore::MakeRoom(int64_t size) {
  if (std::chrono::steady_clock::now() < next_measure_) {
    Evict(size);
    if (bytes_ + size <= max_bytes_) return OkStatus();
  }
  RETURN_IF_ERROR(Measure());
  Evict(size);
  if (bytes_ + size <= max_bytes_) return OkStatus();
  return OverLimit("the goldens in use fill max_golden_bytes ({})", max_bytes_);
}

void GoldenStore::RemoveAbandonedUploads() const {
  std::error_code error;
  for (fs::directory_iterator file(folder_ / "incoming", error), end; !error && file != end;
       file.increment(error)) {
    // An empty file may be so new that its writer has yet to lock it.
    if (std::error_code gone; file->file_size(gone) > 0) RemoveUnlessLocked(file->path());
  }
}

}  // namespace precision
