#include "server/core/engine/scan.h"

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <thread>
#include <utility>

#include "server/core/base/float_environment.h"
#include "server/core/base/mutex.h"

namespace precision {
namespace {

// Up to this many blocks, handing over to the pool costs more than it saves.
constexpr int64_t kInlineBlocks = 2;
// Waking a thread takes as long as a few blocks do. So with up to this many for each thread, the
// calling thread works too, and the pool only helps.
constexpr int64_t kHelpedBlocks = 64;
constexpr int64_t kBlocksPerHelper = 6;
// Longer than most blocks take.
constexpr auto kWakeTime = std::chrono::microseconds(100);
constexpr auto kStallTime = std::chrono::milliseconds(100);
// A thread maps about this much at a time: enough to pay for the mapping, and little to hold.
constexpr int64_t kRunBytes = 8 << 20;
// Mapped pages count as the process's memory, so many threads each take less.
constexpr int64_t kRunBytesOfAll = 32 << 20;

template <typename T>
using PerInput = absl::InlinedVector<T, 4>;

// Room for one block of each tensor. Kept per thread, so that its pages stay mapped and cached.
uint8_t* Scratch(size_t bytes) {
  struct alignas(64) Line {
    uint8_t bytes[64];
  };
  thread_local std::unique_ptr<Line[]> lines;
  thread_local size_t capacity = 0;
  if (bytes > capacity) {
    lines = std::make_unique_for_overwrite<Line[]>(bytes / sizeof(Line) + 1);
    capacity = bytes;
  }
  return reinterpret_cast<uint8_t*>(lines.get());
}

// Blocks go from arrived to claimed to merged. Tasks that are still queued when the scan ends
// keep the job alive, but find nothing to claim and so touch only the job itself.
class Job : public std::enable_shared_from_this<Job> {
 public:
  Job(Reducer& reducer, std::span<const ScanInput> inputs, const Resources& resources)
      : reducer_(reducer),
        inputs_(inputs),
        resources_(resources),
        blocks_(reducer.blocks()),
        pool_(blocks_ > kInlineBlocks ? resources.pool : nullptr) {
    for (int input = 0; blocks_ > 0 && input < std::ssize(inputs); ++input) {
      block_bytes_ += reducer.Reach(0, input).count * inputs[input].bytes;
      at_rest_ = at_rest_ && inputs[input].reader->AtRest();
    }
    if (!at_rest_) return;
    helped_ = pool_ != nullptr && blocks_ <= kHelpedBlocks * pool_->size();
    const int64_t share =
        pool_ == nullptr ? blocks_ : blocks_ / ((helped_ ? 8 : 2) * pool_->size());
    const int64_t bytes =
        std::min(kRunBytes, kRunBytesOfAll / (pool_ == nullptr ? 1 : pool_->size()));
    run_ = std::max<int64_t>(std::min(share, DivideUp(bytes, block_bytes_)), 1);
  }

  Status Run() {
    const Lock lock(mutex_);
    while (status_.ok() && arrived_ < blocks_) {
      const int64_t window = Window();
      AwaitMerged(arrived_ - window / 2);
      const int64_t stop = std::min(blocks_, DivideUp(merged_ + window, run_) * run_);
      while (status_.ok() && arrived_ < stop) Admit();
    }
    AwaitMerged(blocks_);
    while (working_ > 0) changed_.Wait(mutex_);
    // A queued task may be the last to hold the job, so that shares no message with the caller.
    return std::exchange(status_, absl::CancelledError());
  }

 private:
  bool claimable() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return status_.ok() && claimed_ < arrived_;
  }

  // How many blocks may have arrived without being merged. When it is full, reading stops and
  // flow control slows the sender.
  int64_t Window() const {
    if (pool_ == nullptr) return run_;
    if (helped_) return 2 * blocks_;
    if (at_rest_) return std::max<int64_t>(6 * run_ * pool_->size(), 64);
    const int64_t fitting = resources_.space.lookahead_bytes() / block_bytes_;
    // With little memory to spare there are many checks, and those keep the threads busy.
    return fitting < 4 ? std::max<int64_t>(fitting, 1)
                       : std::max<int64_t>(fitting, int64_t{4} * pool_->size());
  }

  // Waits for the bytes of the next run of blocks and offers it to the pool.
  void Admit() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const int64_t end = helped_ ? blocks_ : std::min(blocks_, arrived_ + run_);
    status_.Update(Unlocked(mutex_, [&] {
      for (int input = 0; input < std::ssize(inputs_); ++input) {
        RETURN_IF_ERROR(inputs_[input].reader->Await(reducer_.Reach(end - 1, input).end()));
      }
      return OkStatus();
    }));
    arrived_ = end;
    if (pool_ == nullptr) return;
    const int64_t wanted = helped_
                               ? std::min<int64_t>(pool_->size() - 1, blocks_ / kBlocksPerHelper)
                               : std::min(tasks_ + 1, pool_->size());
    for (; tasks_ < wanted; ++tasks_)
      pool_->Submit([job = shared_from_this()] { return job->Step(); });
  }

  void AwaitMerged(int64_t blocks) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    wanted_ = blocks;
    while (helped_ && merged_ < blocks && claimable()) ScanRun();
    if (helped_ && merged_ < blocks) {
      // The helpers are about to finish.
      for (const auto end = Condition::Clock::now() + kWakeTime;
           working_ > 0 && Condition::Clock::now() < end;)
        Unlocked(mutex_, std::this_thread::yield);
    }
    while (status_.ok() && merged_ < blocks) {
      const uint64_t steps = pool_ != nullptr ? pool_->steps_started() : 0;
      if (claimable() && (pool_ == nullptr || stalled_at_ == steps)) {
        ScanRun();
      } else if (!changed_.WaitUntil(mutex_, Condition::Clock::now() + kStallTime)) {
        stalled_at_ = steps;
      }
    }
    wanted_ = INT64_MAX;
  }

  bool Step() {
    const Lock lock(mutex_);
    if (claimable()) ScanRun();
    if (claimable()) return true;
    --tasks_;
    return false;
  }

  void ScanRun() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const int64_t first = claimed_;
    const int64_t end = claimed_ = std::min(arrived_, first + run_);
    ++working_;
    status_.Update(Unlocked(mutex_, [&] { return ScanBlocks(first, end); }));
    --working_;
    if (!status_.ok() || merged_ >= wanted_ || merged_ == blocks_) changed_.notify_one();
  }

  Status ScanBlocks(int64_t first, int64_t end) ABSL_LOCKS_EXCLUDED(mutex_) {
    const DefaultFloatEnvironment environment;
    PerInput<std::shared_ptr<const uint8_t>> mapped(inputs_.size());
    for (int input = 0; input < std::ssize(inputs_); ++input) {
      const int64_t from = reducer_.Reach(first, input).first;
      const int64_t count = reducer_.Reach(end - 1, input).end() - from;
      if (count * inputs_[input].bytes >= kLeastMappedBytes)
        mapped[input] = inputs_[input].reader->Map(from, count);
    }
    for (int64_t block = first; block < end; ++block) {
      if (resources_.interrupt && block > 0) RETURN_IF_ERROR(resources_.interrupt());
      ASSIGN_OR_RETURN(const PerInput<const uint8_t*> elements, Read(block, first, mapped));
      Reducer::Merge merge = reducer_.Reduce(block, elements);
      const Lock lock(mutex_);
      unmerged_.emplace(block, std::move(merge));
      RETURN_IF_ERROR(MergeReady());
    }
    return OkStatus();
  }

  // `mapped` starts at the block `first`.
  StatusOr<PerInput<const uint8_t*>> Read(int64_t block, int64_t first,
                                          const PerInput<std::shared_ptr<const uint8_t>>& mapped) {
    PerInput<Stretch> reaches;
    PerInput<int64_t> places = {0};
    for (int input = 0; input < std::ssize(inputs_); ++input) {
      reaches.push_back(reducer_.Reach(block, input));
      places.push_back(places.back() +
                       DivideUp(reaches.back().count, 64) * 64 * inputs_[input].bytes);
    }
    uint8_t* const scratch = Scratch(places.back());
    PerInput<const uint8_t*> elements(inputs_.size());
    for (int input = 0; input < std::ssize(inputs_); ++input) {
      const auto& [reader, bytes] = inputs_[input];
      const Stretch& reach = reaches[input];
      if (mapped[input] != nullptr) {
        elements[input] =
            mapped[input].get() + (reach.first - reducer_.Reach(first, input).first) * bytes;
      } else if (reach.count > 0) {
        ASSIGN_OR_RETURN(elements[input],
                         reader->Read(reach.first, reach.count, scratch + places[input]));
      }
    }
    return elements;
  }

  // Only the thread that takes block number merged_ gets in, so merging needs no lock.
  Status MergeReady() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    while (auto node = unmerged_.extract(merged_)) {
      RETURN_IF_ERROR(Unlocked(mutex_, [&] {
        const int64_t block = node.key();
        for (int input = 0; input < std::ssize(inputs_); ++input) {
          inputs_[input].reader->Release(block + 1 < blocks_
                                             ? reducer_.Reach(block + 1, input).first
                                             : reducer_.Reach(block, input).end());
        }
        return node.mapped()();
      }));
      ++merged_;
    }
    return OkStatus();
  }

  Reducer& reducer_;
  const std::span<const ScanInput> inputs_;
  const Resources& resources_;
  const int64_t blocks_;
  ThreadPool* const pool_;
  int64_t block_bytes_ = 1;
  bool at_rest_ = true;
  bool helped_ = false;
  int64_t run_ = 1;  // How many blocks a thread claims at a time.

  Mutex mutex_;
  Condition changed_;
  Status status_ ABSL_GUARDED_BY(mutex_);
  int64_t arrived_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t claimed_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t merged_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t wanted_ ABSL_GUARDED_BY(mutex_) = INT64_MAX;  // What Run waits for merged_ to reach.
  int tasks_ ABSL_GUARDED_BY(mutex_) = 0;
  int working_ ABSL_GUARDED_BY(mutex_) = 0;
  std::optional<uint64_t> stalled_at_ ABSL_GUARDED_BY(mutex_);
  std::map<int64_t, Reducer::Merge> unmerged_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

Status Scan(Reducer& reducer, std::span<const ScanInput> inputs, const Resources& resources) {
  return std::make_shared<Job>(reducer, inputs, resources)->Run();
}

}  // namespace precision
