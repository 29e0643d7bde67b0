#include "server/core/tensor/memory.h"

#include <algorithm>
#include <utility>

namespace precision {
namespace {

// So that a small check never queues behind large ones.
constexpr int64_t kNeverAwaited = 256 << 10;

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
  if (bytes >= held_) return;
  pool_.used_ -= std::exchange(held_, bytes) - bytes;
  if (pool_.overdrawing_ == this && (bytes <= kNeverAwaited || pool_.used_ <= pool_.limit_))
    pool_.overdrawing_ = nullptr;
  pool_.freed_.notify_all();
}

}  // namespace precision
