// The memory that grows with requests, under one limit.

#pragma once

#include <functional>

#include "server/core/base/mutex.h"
#include "server/core/base/status.h"

namespace precision {

// One part of the budget. A part is either waited for or made do with, never both, so that no one
// waits for memory that another waiter holds. Safe from any thread.
class MemoryPool {
 public:
  explicit MemoryPool(int64_t bytes) : limit_(bytes) {}

  int64_t in_use() const {
    const Lock lock(mutex_);
    return used_;
  }

 private:
  friend class MemoryClaim;

  const int64_t limit_;
  mutable Mutex mutex_;
  Condition freed_;
  int64_t used_ ABSL_GUARDED_BY(mutex_) = 0;
  const class MemoryClaim* overdrawing_ ABSL_GUARDED_BY(mutex_) = nullptr;
};

// What one holder has of a pool, until it is destroyed. Safe from any thread.
class MemoryClaim {
 public:
  explicit MemoryClaim(MemoryPool& pool) : pool_(pool) {}
  ~MemoryClaim();
  MemoryClaim(const MemoryClaim&) = delete;
  MemoryClaim& operator=(const MemoryClaim&) = delete;

  // Waits until the bytes are free, or `interrupt`, which may be empty, gives an error. Holders
  // that all waited for more would wait for ever, so one at a time may overdraw the pool instead.
  Status Await(int64_t bytes, const std::function<Status()>& interrupt);
  // Never waits: takes up to `wanted`, but no more than a quarter of what is free. Returns how
  // much.
  int64_t TakeSome(int64_t wanted);
  // Gives back all but `bytes`.
  void ShrinkTo(int64_t bytes);

 private:
  MemoryPool& pool_;
  int64_t held_ ABSL_GUARDED_BY(pool_.mutex_) = 0;
};

}  // namespace precision
