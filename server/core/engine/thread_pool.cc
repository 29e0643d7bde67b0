#include "server/core/engine/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <latch>
#include <memory>
#include <utility>

namespace precision {
namespace {

// A container sees all of its host's CPUs, and is throttled if it uses more than its quota.
int UsableCpus() {
  cpu_set_t set;
  int cpus = sched_getaffinity(0, sizeof set, &set) == 0
                 ? CPU_COUNT(&set)
                 : static_cast<int>(std::thread::hardware_concurrency());
  int64_t quota = 0;
  int64_t period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0) {
    cpus = static_cast<int>(std::min<int64_t>(cpus, (quota + period - 1) / period));
  }
  return std::max(cpus, 1);
}

}  // namespace

ThreadPool::ThreadPool(int threads) : size_(threads > 0 ? threads : UsableCpus()) {}

ThreadPool::~ThreadPool() {
  {
    const Lock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void ThreadPool::Submit(Task task) {
  {
    const Lock lock(mutex_);
    queue_.push_back(std::move(task));
    contended_ = true;
    while (std::ssize(threads_) < size_) threads_.emplace_back([this] { Work(); });
  }
  wake_.notify_one();
}

void ThreadPool::Work() {
  const Lock lock(mutex_);
  while (true) {
    while (!stopping_ && queue_.empty()) wake_.Wait(mutex_);
    if (queue_.empty()) return;
    Task task = std::move(queue_.front());
    queue_.pop_front();
    contended_ = !queue_.empty();
    Unlocked(mutex_, [&] {
      bool more = false;
      do {
        steps_started_.fetch_add(1, std::memory_order_relaxed);
        more = task();
      } while (more && !contended_.load(std::memory_order_relaxed));
      if (!more) task = nullptr;
    });
    if (task) queue_.push_back(std::move(task));
  }
}

void SideBySide(ThreadPool& pool, int64_t count, const std::function<void(int64_t)>& work) {
  if (count == 1) return work(0);
  struct Progress {
    explicit Progress(int64_t count) : left(count) {}
    std::atomic<int64_t> next = 0;
    std::latch left;
  };
  // A task that starts late finds nothing to claim, and so never touches `work`.
  const auto progress = std::make_shared<Progress>(count);
  const auto step = [progress, count, &work] {
    const int64_t index = progress->next++;
    if (index >= count) return false;
    work(index);
    progress->left.count_down();
    return true;
  };
  for (int64_t helper = 1; helper < std::min<int64_t>(pool.size(), count); ++helper)
    pool.Submit(step);
  while (step()) {
  }
  progress->left.wait();
}

}  // namespace precision
