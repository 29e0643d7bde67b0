// The memory that grows with requests, under one limit.

#pragma once

#include <functional>
#include <utility>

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
  void GiveBack(int64_t bytes);

 private:
  void Release(int64_t bytes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(pool_.mutex_);

  MemoryPool& pool_;
  int64_t held_ ABSL_GUARDED_BY(pool_.mutex_) = 0;
};

// How a process's limit is shared out. An eighth goes to spools, and a quarter to the transport.
struct MemoryBudget {
  explicit MemoryBudget(int64_t limit)
      : limit(limit), bands(limit / 4), sorts(limit / 8), work(limit / 4) {}

  int64_t in_use() const { return bands.in_use() + sorts.in_use() + work.in_use(); }

  const int64_t limit;
  MemoryPool bands;  // For gathering strided tensors, and lanes. They make do with what there is.
  MemoryPool sorts;  // For sorting, which waits for it and holds it only while it sorts.
  MemoryPool work;   // For CheckMemory.
};

// What one check cannot do without, such as headers and results. It is held until the check ends.
class CheckMemory {
 public:
  // `interrupt` ends a wait in Claim.
  CheckMemory(MemoryBudget& budget, std::function<Status()> interrupt)
      : budget_(budget), claim_(budget.work), interrupt_(std::move(interrupt)) {}

  Status Claim(int64_t bytes) { return claim_.Await(bytes, interrupt_); }

 private:
  friend class MemoryLoan;

  const MemoryBudget& budget_;
  MemoryClaim claim_;
  const std::function<Status()> interrupt_;
};

// What a check needs for a while, such as to parse or inflate a file. For one thread at a time.
class MemoryLoan {
 public:
  // `memory` must outlive the loan.
  explicit MemoryLoan(CheckMemory& memory) : memory_(memory) {}
  ~MemoryLoan() { memory_.claim_.GiveBack(claimed_ - kept_); }
  MemoryLoan(const MemoryLoan&) = delete;
  MemoryLoan& operator=(const MemoryLoan&) = delete;

  // Waits as CheckMemory::Claim does. RESOURCE_EXHAUSTED once it would be over half the budget.
  Status Add(int64_t bytes);
  // Add, for bytes that stay until the check ends.
  Status Keep(int64_t bytes);

 private:
  CheckMemory& memory_;
  int64_t used_ = 0;
  int64_t claimed_ = 0;
  int64_t kept_ = 0;
};

}  // namespace precision
