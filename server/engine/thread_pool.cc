#include "server/engine/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <fstream>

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
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void ThreadPool::Submit(Task task) {
  {
    const std::lock_guard lock(mutex_);
    queue_.push_back(std::move(task));
    contended_ = true;
    while (std::ssize(threads_) < size_) threads_.emplace_back([this] { Work(); });
  }
  wake_.notify_one();
}

void ThreadPool::Work() {
  std::unique_lock lock(mutex_);
  while (true) {
    wake_.wait(lock, [this] { return stopping_ || !queue_.empty(); });
    if (queue_.empty()) return;
    Task task = std::move(queue_.front());
    queue_.pop_front();
    contended_ = !queue_.empty();
    lock.unlock();
    bool more = false;
    do {
      steps_started_.fetch_add(1, std::memory_order_relaxed);
      more = task();
    } while (more && !contended_.load(std::memory_order_relaxed));
    if (!more) task = nullptr;
    lock.lock();
    if (more) queue_.push_back(std::move(task));
  }
}

}  // namespace precision
