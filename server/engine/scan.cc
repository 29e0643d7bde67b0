#include "server/engine/scan.h"

#include <chrono>
#include <map>
#include <optional>

#include "server/engine/block_scanner.h"

namespace precision {
namespace {

// Up to this many blocks, handing over to the pool costs more than it saves.
constexpr int64_t kInlineBlocks = 2;
constexpr auto kStallTime = std::chrono::milliseconds(100);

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
  Job(const ScanPlan& plan, const std::array<TensorReader*, kRoles>& readers,
      const Workplace& workplace)
      : plan_(plan),
        readers_(readers),
        workplace_(workplace),
        elements_(ElementCount(plan.shape)),
        blocks_(DivideUp(elements_, kBlockSize)),
        result_{{}, MismatchMap(plan.shape)} {
    for (const Dtype* const dtype : plan.dtypes) {
      if (dtype != nullptr) element_bytes_ += dtype->bytes();
    }
  }

  StatusOr<ScanResult> Run() {
    std::unique_lock lock(mutex_);
    while (status_.ok() && arrived_ < blocks_) {
      const int64_t window = Window();
      AwaitMerged(arrived_ - window / 2, lock);
      const int64_t stop = std::min(blocks_, merged_ + window);
      while (status_.ok() && arrived_ < stop) Admit(lock);
    }
    AwaitMerged(blocks_, lock);
    changed_.wait(lock, [this] { return working_ == 0; });
    RETURN_IF_ERROR(status_);
    result_.map.Finish();
    return std::move(result_);
  }

 private:
  int64_t EndOf(int64_t block) const { return std::min(elements_, (block + 1) * kBlockSize); }
  bool claimable() const { return status_.ok() && claimed_ < arrived_; }

  // How many blocks may have arrived without being merged. When it is full, reading stops and
  // flow control slows the sender.
  int64_t Window() const {
    if (blocks_ <= kInlineBlocks) return kInlineBlocks;
    const int64_t fitting = workplace_.space.lookahead_bytes() / (kBlockSize * element_bytes_);
    // With little memory to spare there are many checks, and those keep the threads busy.
    return fitting < 4 ? std::max<int64_t>(fitting, 1)
                       : std::max<int64_t>(fitting, int64_t{4} * workplace_.pool.size());
  }

  // Waits for the next block's bytes and offers the block to the pool.
  void Admit(std::unique_lock<std::mutex>& lock) {
    const int64_t end = EndOf(arrived_);
    lock.unlock();
    Status status;
    for (TensorReader* const reader : readers_) {
      if (reader != nullptr && status.ok()) status = reader->Await(end);
    }
    lock.lock();
    status_.Update(status);
    ++arrived_;
    if (blocks_ > kInlineBlocks && tasks_ < workplace_.pool.size()) {
      ++tasks_;
      workplace_.pool.Submit([job = shared_from_this()] { return job->Step(); });
    }
  }

  void AwaitMerged(int64_t blocks, std::unique_lock<std::mutex>& lock) {
    wanted_ = blocks;
    const auto done = [&] { return !status_.ok() || merged_ >= blocks; };
    while (!done()) {
      const uint64_t steps = workplace_.pool.steps_started();
      if (claimable() && (blocks_ <= kInlineBlocks || stalled_at_ == steps)) {
        ScanNext(lock);
      } else if (!changed_.wait_for(lock, kStallTime, done)) {
        stalled_at_ = steps;
      }
    }
    wanted_ = INT64_MAX;
  }

  bool Step() {
    std::unique_lock lock(mutex_);
    if (claimable()) ScanNext(lock);
    if (claimable()) return true;
    --tasks_;
    return false;
  }

  void ScanNext(std::unique_lock<std::mutex>& lock) {
    const int64_t block = claimed_++;
    const Hints hints = hints_;
    ++working_;
    lock.unlock();
    StatusOr<BlockResult> scanned = ReadAndScan(block, hints);
    lock.lock();
    if (scanned.ok()) {
      unmerged_.emplace(block, *std::move(scanned));
      MergeReady(lock);
    } else {
      status_.Update(scanned.status());
    }
    --working_;
    if (!status_.ok() || merged_ >= wanted_ || merged_ == blocks_) changed_.notify_one();
  }

  StatusOr<BlockResult> ReadAndScan(int64_t block, const Hints& hints) {
    if (const std::unique_lock turn(interrupt_mutex_, std::try_to_lock);
        turn && workplace_.interrupt && block > 0) {
      RETURN_IF_ERROR(workplace_.interrupt());
    }
    BlockData data{.first = block * kBlockSize};
    data.count = static_cast<int>(EndOf(block) - data.first);
    const int64_t room = DivideUp(data.count, 64) * 64;
    uint8_t* scratch = Scratch(room * element_bytes_);
    for (int role = 0; role < kRoles && readers_[role] != nullptr; ++role) {
      ASSIGN_OR_RETURN(data.bytes[role], readers_[role]->Read(data.first, data.count, scratch));
      scratch += room * plan_.dtypes[role]->bytes();
    }
    return ScanBlock(plan_, data, hints);
  }

  // Only the thread that takes block number merged_ gets in, so merging needs no lock.
  void MergeReady(std::unique_lock<std::mutex>& lock) {
    while (auto node = unmerged_.extract(merged_)) {
      lock.unlock();
      const int64_t first = node.key() * kBlockSize;
      const int64_t end = EndOf(node.key());
      result_.map.Add(first, static_cast<int>(end - first), node.mapped().mismatches);
      result_.stats.Merge(std::move(node.mapped().stats), plan_.max_samples);
      for (TensorReader* const reader : readers_) {
        if (reader != nullptr) reader->Release(end);
      }
      lock.lock();
      hints_ = Hints(result_.stats, plan_);
      ++merged_;
    }
  }

  const ScanPlan& plan_;
  const std::array<TensorReader*, kRoles> readers_;
  const Workplace& workplace_;
  const int64_t elements_;
  const int64_t blocks_;
  int64_t element_bytes_ = 0;
  ScanResult result_;
  std::mutex interrupt_mutex_;

  std::mutex mutex_;
  std::condition_variable changed_;
  Status status_;
  int64_t arrived_ = 0;
  int64_t claimed_ = 0;
  int64_t merged_ = 0;
  int64_t wanted_ = INT64_MAX;  // The value of merged_ that Run waits for.
  int tasks_ = 0;
  int working_ = 0;
  std::optional<uint64_t> stalled_at_;
  std::map<int64_t, BlockResult> unmerged_;
  Hints hints_;
};

}  // namespace

StatusOr<ScanResult> Scan(const ScanPlan& plan, const std::array<TensorReader*, kRoles>& readers,
                          const Workplace& workplace) {
  return std::make_shared<Job>(plan, readers, workplace)->Run();
}

}  // namespace precision
