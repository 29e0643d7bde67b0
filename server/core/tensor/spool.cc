#include "server/core/tensor/spool.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <utility>

namespace precision {
namespace {

// Whatever goes wrong with the spool is the service's trouble, never the caller's.
Status SpoolError(const std::string& folder, const Status& status) {
  if (status.ok()) return status;
  return Error(StatusCode::kUnavailable, "cannot spool in {}: {}", folder, Message(status));
}

// Under `ulimit -v`, stacks and libraries need the other half.
SpoolLimits WithinAddressSpace(SpoolLimits limits) {
  if (rlimit space{}; getrlimit(RLIMIT_AS, &space) == 0 && space.rlim_cur != RLIM_INFINITY)
    limits.max_memory_bytes = std::min<int64_t>(limits.max_memory_bytes, space.rlim_cur / 2);
  return limits;
}

}  // namespace

SpoolSpace::SpoolSpace(SpoolLimits limits) : limits_(WithinAddressSpace(std::move(limits))) {
  limits_.max_buffer_bytes = std::min(limits_.max_buffer_bytes, limits_.max_memory_bytes / 8);
  if (limits_.folder.empty()) {
    // /tmp is often held in memory, which is what spooling is meant to spare.
    const char* const folder = std::getenv("TMPDIR");
    limits_.folder = folder != nullptr && *folder != '\0' ? folder : "/var/tmp";
  }
}

int64_t SpoolSpace::lookahead_bytes() const {
  const Lock lock(mutex_);
  const int64_t share = limits_.max_buffer_bytes / std::max<int64_t>(std::ssize(spools_), 1);
  return std::min(share, limits_.max_check_buffer_bytes) / 2;
}

int64_t SpoolSpace::memory_in_use() const {
  const Lock lock(mutex_);
  return memory_;
}

int64_t SpoolSpace::disk_in_use() const {
  const Lock lock(mutex_);
  return disk_;
}

Spool::Spool(SpoolSpace& space, std::function<Status()> interrupt)
    : space_(space), claims_(space.budget_, std::move(interrupt)) {
  const Lock lock(space_.mutex_);
  place_ = space_.spools_.insert(space_.spools_.end(), this);
}

Spool::~Spool() {
  // The disk is freed before it is credited.
  if (const Lock lock(opening_); file_.valid()) file_ = Descriptor();
  const Lock lock(space_.mutex_);
  space_.memory_ -= memory_;
  space_.disk_ -= disk_;
  space_.spools_.erase(place_);
}

bool Spool::ReserveMemory(int64_t bytes) {
  const Lock lock(space_.mutex_);
  if (memory_ + bytes > space_.limits_.max_check_buffer_bytes ||
      space_.memory_ + bytes > space_.limits_.max_buffer_bytes) {
    return false;
  }
  memory_ += bytes;
  space_.memory_ += bytes;
  return true;
}

void Spool::ReturnMemory(int64_t bytes) {
  const Lock lock(space_.mutex_);
  memory_ -= bytes;
  space_.memory_ -= bytes;
}

int64_t Spool::Allocate(int64_t size) { return allocated_.fetch_add(size); }

// The analysis cannot tell that a victim has the same space, and so the same lock.
Status Spool::ReserveDisk(int64_t bytes) ABSL_NO_THREAD_SAFETY_ANALYSIS {
  const Lock lock(space_.mutex_);
  const int64_t quota = space_.limits_.max_spool_bytes;
  if (disk_ + bytes > quota) {
    return OverLimit(
        "the check needs more than max_spool_bytes ({}) of disk; send the tensors of an output "
        "side by side, or by path",
        quota);
  }
  for (auto young = space_.spools_.rbegin(); !evicted_ && space_.disk_ + bytes > quota; ++young) {
    Spool& victim = **young;
    if (victim.disk_ == 0 && &victim != this) continue;
    victim.evicted_ = true;
    if (const Lock opening(victim.opening_);
        victim.file_.valid() && ftruncate(victim.file_.get(), 0) != 0) {
      return SpoolError(space_.limits_.folder, FileError(errno));
    }
    space_.disk_ -= std::exchange(victim.disk_, 0);
  }
  RETURN_IF_ERROR(Evicted());
  disk_ += bytes;
  space_.disk_ += bytes;
  return OkStatus();
}

Status Spool::Evicted() const {
  if (!evicted_) return OkStatus();
  return Error(StatusCode::kUnavailable,
               "the spool is full (max_spool_bytes is {}); try again later",
               space_.limits_.max_spool_bytes);
}

Status Spool::Write(int64_t offset, std::string_view bytes) {
  RETURN_IF_ERROR(ReserveDisk(std::ssize(bytes)));
  const std::string& folder = space_.limits_.folder;
  if (const Lock lock(opening_); !file_.valid()) {
    std::string name = folder + "/precision-spool-XXXXXX";
    file_ = Descriptor(mkostemp(name.data(), O_CLOEXEC));
    if (!file_.valid()) return SpoolError(folder, FileError(errno));
    unlink(name.c_str());
  }
  return SpoolError(folder, file_.WriteAt(offset, bytes));
}

Status Spool::Read(int64_t offset, int64_t size, void* out) const {
  const Status read = file_.ReadAt(offset, size, out);
  // What was read after an eviction may be a hole.
  RETURN_IF_ERROR(Evicted());
  return SpoolError(space_.limits_.folder, read);
}

void Spool::Discard(int64_t offset, int64_t size) {
  // On a file system that cannot punch holes the bytes stay, and so does their cost.
  if (fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, size) != 0) return;
  const Lock lock(space_.mutex_);
  if (evicted_) return;
  disk_ -= size;
  space_.disk_ -= size;
}

}  // namespace precision
