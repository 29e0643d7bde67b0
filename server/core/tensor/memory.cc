#include "server/core/tensor/memory.h"

#include <algorithm>

namespace precision {
namespace {

// So that a small check never queues behind large ones.
constexpr int64_t kNeverAwaited = 256 << 10;
constexpr int64_t kLoanStep = 32 << 10;

}  // namespace

MemoryClaim::~MemoryClaim() { ShrinkTo(0); }

Status MemoryClaim::Await(int64_t bytes, const std::function<Status()>& interrupt) {
  const Lock lock(pool_.mutex_);
  while (held_ + bytes > kNeverAwaited && pool_.used_ + bytes > pool_.limit_ &&
         pool_.overdrawing_ != this) {
    if (pool_.overdrawing_ == nullptr) {
      pool_.overdrawing_ = this;
    } else if (!pool_.freed_.WaitUntil(pool_.mutex_,
                                       Condition::Clock::now() + std::chrono::milliseconds(50)) &&
               interrupt) {
      RETURN_IF_ERROR(Unlocked(pool_.mutex_, interrupt));
    }
  }
  held_ += bytes;
  pool_.used_ += bytes;
  return OkStatus();
}

int64_t MemoryClaim::TakeSome(int64_t wanted) {
  const Lock lock(pool_.mutex_);
  const int64_t taken = std::clamp<int64_t>((pool_.limit_ - pool_.used_) / 4, 0, wanted);
  held_ += taken;
  pool_.used_ += taken;
  return taken;
}

void MemoryClaim::ShrinkTo(int64_t bytes) {
  const Lock lock(pool_.mutex_);
  Release(held_ - bytes);
}

void MemoryClaim::GiveBack(int64_t bytes) {
  const Lock lock(pool_.mutex_);
  Release(bytes);
}

void MemoryClaim::Release(int64_t bytes) {
  if (bytes <= 0) return;
  held_ -= bytes;
  pool_.used_ -= bytes;
  if (pool_.overdrawing_ == this && (held_ <= kNeverAwaited || pool_.used_ <= pool_.limit_))
    pool_.overdrawing_ = nullptr;
  pool_.freed_.notify_all();
}

Status MemoryLoan::Add(int64_t bytes) {
  if (used_ + bytes > memory_.budget_.limit / 2) {
    return OverLimit("reading it takes over {} MiB of memory, which is half of max_memory_bytes",
                     memory_.budget_.limit / 2 >> 20);
  }
  if (used_ + bytes > claimed_) {
    const int64_t more = std::max(used_ + bytes - claimed_, kLoanStep);
    RETURN_IF_ERROR(memory_.Claim(more));
    claimed_ += more;
  }
  used_ += bytes;
  return OkStatus();
}

Status MemoryLoan::Keep(int64_t bytes) {
  RETURN_IF_ERROR(Add(bytes));
  kept_ += bytes;
  return OkStatus();
}

}  // namespace precision
