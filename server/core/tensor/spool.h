// Room for bytes that cannot be compared yet: memory up to a budget, then disk up to a quota.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <list>
#include <string>
#include <string_view>

#include "server/core/base/descriptor.h"
#include "server/core/base/mutex.h"
#include "server/core/base/status.h"
#include "server/core/tensor/memory.h"

namespace precision {

struct SpoolLimits {
  int64_t max_buffer_bytes = int64_t{128} << 20;  // In memory, over all checks.
  int64_t max_check_buffer_bytes = int64_t{32} << 20;
  int64_t max_spool_bytes = int64_t{64} << 30;  // On disk, over all checks.
  std::string folder;                           // Empty means $TMPDIR, else /var/tmp.
  int64_t max_memory_bytes = int64_t{1} << 30;  // Of the MemoryBudget.
};

class Spool;

// The accounts of all the spools of a process. Outlives them. Safe from any thread.
class SpoolSpace {
 public:
  explicit SpoolSpace(SpoolLimits limits);

  const SpoolLimits& limits() const { return limits_; }
  // How far each check may read ahead of its comparison without pushing the others to disk.
  int64_t lookahead_bytes() const;
  int64_t memory_in_use() const;
  int64_t disk_in_use() const;
  MemoryBudget& budget() { return budget_; }

 private:
  friend class Spool;

  SpoolLimits limits_;
  MemoryBudget budget_{limits_.max_memory_bytes};
  mutable Mutex mutex_;
  int64_t memory_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t disk_ ABSL_GUARDED_BY(mutex_) = 0;
  std::list<Spool*> spools_ ABSL_GUARDED_BY(mutex_);  // Oldest first.
};

// The share of one check: a memory account and one unlinked, sparse file. Safe from any thread.
class Spool {
 public:
  // `interrupt` ends a wait for memory().
  explicit Spool(SpoolSpace& space, std::function<Status()> interrupt = {});
  ~Spool();
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;

  CheckMemory& memory() { return claims_; }

  // False if the bytes should go to disk instead.
  bool ReserveMemory(int64_t bytes);
  void ReturnMemory(int64_t bytes);

  // Sets aside a range of the file, at no cost until it is written, and returns its offset.
  int64_t Allocate(int64_t size);
  // Never waits for room, as checks that each hold a part of the quota would deadlock. When the
  // quota is full the youngest holder gets UNAVAILABLE, from this call or from its next one. A
  // check that is over the quota on its own gets RESOURCE_EXHAUSTED.
  Status Write(int64_t offset, std::string_view bytes);
  Status Read(int64_t offset, int64_t size, void* out) const;
  // Frees a range that was written.
  void Discard(int64_t offset, int64_t size);

 private:
  Status ReserveDisk(int64_t bytes);

  Status Evicted() const;

  SpoolSpace& space_;
  CheckMemory claims_;
  std::list<Spool*>::iterator place_;
  Mutex opening_;  // Guards the creation of file_, which never changes afterwards.
  Descriptor file_;
  std::atomic<int64_t> allocated_ = 0;
  int64_t memory_ ABSL_GUARDED_BY(space_.mutex_) = 0;
  int64_t disk_ ABSL_GUARDED_BY(space_.mutex_) = 0;
  std::atomic<bool> evicted_ = false;
};

}  // namespace precision
