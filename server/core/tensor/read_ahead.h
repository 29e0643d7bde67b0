#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "server/core/base/mutex.h"
#include "server/core/base/status.h"

namespace precision {

// Makes bytes on a thread of its own, a few pieces ahead of the one thread that takes them.
class ReadAhead {
 public:
  static constexpr size_t kMostPieces = 4;
  // In a process, so that their pieces need no share of the memory budget.
  static constexpr int kMostAtOnce = 16;

  // Gets how many bytes are left, and returns the next of them, at least one.
  using Make = std::function<StatusOr<std::string>(int64_t)>;

  // Calls `make` until it has given `size` bytes, it fails, or this is destroyed. Null if
  // kMostAtOnce exist already.
  static std::unique_ptr<ReadAhead> Start(int64_t size, Make make);
  ~ReadAhead();
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;

  // Waits for the next piece, which the caller knows to be due. A failure is given again and again.
  StatusOr<std::string> Take();

 private:
  ReadAhead(int64_t size, Make make);
  void Run(int64_t left, const Make& make);

  Mutex mutex_;
  Condition changed_;
  std::deque<StatusOr<std::string>> pieces_ ABSL_GUARDED_BY(mutex_);
  bool stopped_ ABSL_GUARDED_BY(mutex_) = false;
  std::jthread thread_;  // Last, as it uses the others until it is joined.
};

}  // namespace precision
