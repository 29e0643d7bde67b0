#include "server/core/tensor/read_ahead.h"

#include <atomic>
#include <utility>

namespace precision {
namespace {

std::atomic<int> existing = 0;

}  // namespace

std::unique_ptr<ReadAhead> ReadAhead::Start(int64_t size, Make make) {
  if (++existing <= kMostAtOnce)
    return std::unique_ptr<ReadAhead>(new ReadAhead(size, std::move(make)));
  --existing;
  return nullptr;
}

ReadAhead::ReadAhead(int64_t size, Make make)
    : thread_([this, size, make = std::move(make)] { Run(size, make); }) {}

ReadAhead::~ReadAhead() {
  const Lock lock(mutex_);
  stopped_ = true;
  changed_.notify_all();
  --existing;
}

StatusOr<std::string> ReadAhead::Take() {
  const Lock lock(mutex_);
  while (pieces_.empty()) changed_.Wait(mutex_);
  if (!pieces_.front().ok()) return pieces_.front().status();
  StatusOr<std::string> piece = std::move(pieces_.front());
  pieces_.pop_front();
  changed_.notify_all();
  return piece;
}

void ReadAhead::Run(int64_t left, const Make& make) {
  const Lock lock(mutex_);
  while (left > 0 && !stopped_) {
    StatusOr<std::string> piece = Unlocked(mutex_, [&] { return make(left); });
    left = piece.ok() ? left - std::ssize(*piece) : 0;
    pieces_.push_back(std::move(piece));
    changed_.notify_all();
    while (left > 0 && !stopped_ && pieces_.size() >= kMostPieces) changed_.Wait(mutex_);
  }
}

}  // namespace precision
