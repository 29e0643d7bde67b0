#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <thread>
#include <vector>

#include "server/core/base/mutex.h"

namespace precision {

// Threads that take turns among tasks, one step at a time, so that a long task cannot starve a
// short one. Safe from any thread. The threads start with the first task.
class ThreadPool {
 public:
  // Does one short step; returns whether there is another.
  using Task = std::function<bool()>;

  // 0 means one per CPU that this process may use.
  explicit ThreadPool(int threads);
  // Finishes the tasks that are queued.
  ~ThreadPool();

  void Submit(Task task);
  int size() const { return size_; }
  // Stands still while every thread is idle or stuck.
  uint64_t steps_started() const { return steps_started_.load(std::memory_order_relaxed); }

 private:
  void Work();

  const int size_;
  std::atomic<uint64_t> steps_started_ = 0;
  std::atomic<bool> contended_ = false;  // Whether the queue holds anything.
  Mutex mutex_;
  Condition wake_;
  std::deque<Task> queue_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<std::thread> threads_ ABSL_GUARDED_BY(mutex_);
};

// Calls `work` once with each number below `count`, on this thread and on the pool's, and returns
// when all the calls have. `work` must not wait for the pool.
void SideBySide(ThreadPool& pool, int64_t count, const std::function<void(int64_t)>& work);

}  // namespace precision
