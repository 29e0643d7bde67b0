#include "server/engine/distribution.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>
#include <optional>
#include <queue>

namespace precision {
namespace {

constexpr uint64_t kTopBit = uint64_t{1} << 63;

// A key that sorts as the value does. Integers keep all their bits.
uint64_t ToKey(const Dtype& dtype, Wide value) {
  if (dtype.kind == Dtype::Kind::kSigned) {
    return static_cast<uint64_t>(static_cast<int64_t>(value)) ^ kTopBit;
  }
  if (dtype.is_integral()) return static_cast<uint64_t>(value);
  const auto bits = std::bit_cast<uint64_t>(static_cast<double>(value));
  return (bits & kTopBit) != 0 ? ~bits : bits | kTopBit;
}

Wide FromKey(const Dtype& dtype, uint64_t key) {
  if (dtype.kind == Dtype::Kind::kSigned) return static_cast<int64_t>(key ^ kTopBit);
  if (dtype.is_integral()) return key;
  return std::bit_cast<double>((key & kTopBit) != 0 ? key ^ kTopBit : ~key);
}

// Several times faster than std::sort. It skips the digits that all keys share.
void RadixSort(std::vector<uint64_t>& keys) {
  constexpr int kDigitBits = 11;
  constexpr uint64_t kDigitMask = (1 << kDigitBits) - 1;
  uint64_t varying = 0;
  for (const uint64_t key : keys) varying |= key ^ keys[0];
  std::vector<uint64_t> sorted(keys.size());
  for (int shift = 0; shift < 64; shift += kDigitBits) {
    if (((varying >> shift) & kDigitMask) == 0) continue;
    std::array<size_t, kDigitMask + 1> places = {};
    for (const uint64_t key : keys) ++places[(key >> shift) & kDigitMask];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), size_t{0});
    for (const uint64_t key : keys) sorted[places[(key >> shift) & kDigitMask]++] = key;
    keys.swap(sorted);
  }
}

struct Tally {
  Wide value = 0;
  int64_t count = 0;  // 0 after the last value.
};

// Takes a sample's elements in any order, then gives its values in ascending order.
class SortedSample {
 public:
  SortedSample(const Dtype& dtype, Spool& spool, int64_t run_size)
      : dtype_(dtype), spool_(spool), run_size_(run_size) {
    if (dtype.bits <= 16) code_counts_.resize(size_t{1} << (8 * dtype.bytes()));
  }

  int64_t nonfinite_count() const { return nonfinite_count_; }

  Status Add(const uint8_t* elements, int64_t count) {
    const int bytes = dtype_.bytes();
    for (const uint8_t* at = elements; at < elements + count * bytes; at += bytes) {
      if (!code_counts_.empty()) {
        ++code_counts_[bytes == 1 ? at[0] : at[0] | at[1] << 8];
        continue;
      }
      if (std::ssize(keys_) == run_size_) RETURN_IF_ERROR(SpillRun());
      keys_.push_back(ToKey(dtype_, Finite(at, 1)));
    }
    return OkStatus();
  }

  Status Sort() {
    for (size_t code = 0; code < code_counts_.size(); ++code) {
      const int64_t count = code_counts_[code];
      if (count == 0) continue;
      tallies_.push_back({Finite(reinterpret_cast<const uint8_t*>(&code), count), count});
    }
    std::ranges::sort(tallies_, std::greater(), &Tally::value);
    if (keys_.empty()) return OkStatus();
    RadixSort(keys_);
    runs_.push_back({.buffer = std::move(keys_)});
    for (size_t run = 0; run < runs_.size(); ++run) RETURN_IF_ERROR(Advance(run));
    return OkStatus();
  }

  // A value may come more than once.
  StatusOr<Tally> Next() {
    Tally next;
    if (!tallies_.empty()) {
      next = tallies_.back();
      tallies_.pop_back();
    } else if (!heads_.empty()) {
      const auto [key, run] = heads_.top();
      heads_.pop();
      RETURN_IF_ERROR(Advance(run));
      next = {FromKey(dtype_, key), 1};
    }
    return next;
  }

 private:
  struct Run {
    int64_t offset = 0;  // In the spool, of the keys not yet buffered.
    int64_t spooled = 0;
    std::vector<uint64_t> buffer = {};
    size_t next = 0;
  };

  Wide Finite(const uint8_t* element, int64_t times) {
    const Wide value = dtype_.Real(element);
    if (std::isfinite(value)) return value;
    nonfinite_count_ += times;
    return 0;
  }

  Status SpillRun() {
    RadixSort(keys_);
    const std::string_view bytes(reinterpret_cast<const char*>(keys_.data()), keys_.size() * 8);
    runs_.push_back({.offset = spool_.Allocate(std::ssize(bytes)), .spooled = std::ssize(keys_)});
    RETURN_IF_ERROR(spool_.Write(runs_.back().offset, bytes));
    keys_.clear();
    return OkStatus();
  }

  // Puts the run's next key among the heads.
  Status Advance(size_t index) {
    Run& run = runs_[index];
    if (run.next == run.buffer.size()) {
      if (run.spooled == 0) return OkStatus();
      // All the buffers together take about as much memory as one run.
      const int64_t count =
          std::min(run.spooled, std::max<int64_t>(run_size_ / std::ssize(runs_), 64));
      run.buffer.resize(count);
      RETURN_IF_ERROR(spool_.Read(run.offset, count * 8, run.buffer.data()));
      run.offset += count * 8;
      run.spooled -= count;
      run.next = 0;
      if (run.spooled == 0) spool_.Discard(run.offset - run_size_ * 8, run_size_ * 8);
    }
    heads_.emplace(run.buffer[run.next++], index);
    return OkStatus();
  }

  using Head = std::pair<uint64_t, size_t>;

  const Dtype& dtype_;
  Spool& spool_;
  const int64_t run_size_;
  int64_t nonfinite_count_ = 0;
  std::vector<int64_t> code_counts_;
  std::vector<Tally> tallies_;  // Descending.
  std::vector<uint64_t> keys_;
  std::vector<Run> runs_;
  std::priority_queue<Head, std::vector<Head>, std::greater<>> heads_;
};

// Reads both tensors at one pace, so that a stream that sends them side by side spools neither.
Status ReadSamples(const std::array<SampleInput, 2>& inputs, const Interrupt& interrupt,
                   std::array<SortedSample, 2>& samples) {
  const auto scratch = std::make_unique_for_overwrite<uint8_t[]>(kBlockSize * sizeof(double));
  std::array<int64_t, 2> done = {};
  while (done[0] < inputs[0].count || done[1] < inputs[1].count) {
    if (interrupt) RETURN_IF_ERROR(interrupt());
    const bool first_lags =
        __int128{done[0]} * inputs[1].count <= __int128{done[1]} * inputs[0].count;
    const int side = first_lags && done[0] < inputs[0].count ? 0 : 1;
    TensorReader& reader = inputs[side].reader;
    const int64_t count = std::min(kBlockSize, inputs[side].count - done[side]);
    RETURN_IF_ERROR(reader.Await(done[side] + count));
    ASSIGN_OR_RETURN(const uint8_t* const data, reader.Read(done[side], count, scratch.get()));
    RETURN_IF_ERROR(samples[side].Add(data, count));
    done[side] += count;
    reader.Release(done[side]);
  }
  return OkStatus();
}

}  // namespace

StatusOr<DistributionStats> CompareDistributions(const std::array<SampleInput, 2>& inputs,
                                                 const Workplace& workplace, int64_t run_size) {
  std::array samples = {SortedSample(inputs[0].dtype, workplace.spool, run_size),
                        SortedSample(inputs[1].dtype, workplace.spool, run_size)};
  RETURN_IF_ERROR(ReadSamples(inputs, workplace.interrupt, samples));
  DistributionStats stats{.counts = {inputs[0].count, inputs[1].count}};
  std::array<Tally, 2> next;
  for (const int side : {0, 1}) {
    RETURN_IF_ERROR(samples[side].Sort());
    stats.nonfinite_counts[side] = samples[side].nonfinite_count();
    ASSIGN_OR_RETURN(next[side], samples[side].Next());
  }
  // Once either sample runs out, the gap between the two distribution functions only narrows.
  __int128 gap = 0;
  for (int64_t steps = 1; next[0].count > 0 && next[1].count > 0; ++steps) {
    if (workplace.interrupt && steps % kBlockSize == 0) RETURN_IF_ERROR(workplace.interrupt());
    const Wide value = std::min(next[0].value, next[1].value);
    for (const int side : {0, 1}) {
      while (next[side].count > 0 && next[side].value == value) {
        gap += __int128{next[side].count} * (side == 0 ? stats.counts[1] : -stats.counts[0]);
        ASSIGN_OR_RETURN(next[side], samples[side].Next());
      }
    }
    stats.ks_numerator = std::max({stats.ks_numerator, gap, -gap});
  }
  return stats;
}

}  // namespace precision
