#include "server/core/engine/distribution.h"

#include <absl/functional/function_ref.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "server/core/base/mutex.h"
#include "server/core/engine/grid.h"
#include "server/core/engine/sort_keys.h"
#include "server/core/tensor/spooled_bytes.h"

namespace precision {
namespace {

constexpr int kBucketBits = 20;
// A large range is cut into about this many parts at most, each of which has a buffer.
constexpr int64_t kMaxParts = 256;
constexpr size_t kBufferKeys = 1024;

using Counts = std::array<int64_t, 2>;

// The values of both samples whose keys lie from `low` to `high`.
struct Range {
  std::array<TensorReader*, 2> readers = {};
  std::array<const Dtype*, 2> dtypes = {};  // Null where the reader gives keys.
  Counts counts = {};
  Counts before = {};  // How many values are smaller.
  uint64_t low = 0;
  uint64_t high = UINT64_MAX;

  int64_t total() const { return counts[0] + counts[1]; }
  int bytes(int side) const { return dtypes[side] != nullptr ? dtypes[side]->bytes() : 8; }
};

// A range that is being gathered from a wider one.
struct Part {
  Range range;
  std::array<std::shared_ptr<SpooledBytes>, 2> keys = {};
  std::array<Keys, 2> buffers = {};
  Counts written = {};
  std::array<uint64_t, 2> low = {UINT64_MAX, UINT64_MAX};
  std::array<uint64_t, 2> high = {};

  Status Flush(int side) {
    Keys& buffer = buffers[side];
    if (buffer.empty()) return OkStatus();
    if (written[side] + std::ssize(buffer) > range.counts[side]) {
      return absl::AbortedError("a file changed while it was read");
    }
    const auto [least, most] = std::ranges::minmax(buffer);
    low[side] = std::min(low[side], least);
    high[side] = std::max(high[side], most);
    RETURN_IF_ERROR(keys[side]->Write(8 * written[side], buffer.data(), 8 * std::ssize(buffer)));
    written[side] += std::ssize(buffer);
    buffer.clear();
    return OkStatus();
  }
};

// Reads both samples at one pace, so that a stream that sends them side by side spools neither.
// What it visits is only counted or collected, so the order does not matter.
class SampleReducer final : public Reducer {
 public:
  using Visit = absl::FunctionRef<Status(int side, Stretch reach, const uint8_t* elements)>;

  SampleReducer(const Counts& counts, Visit visit) : counts_(counts), visit_(visit) {}

  int64_t blocks() const override { return DivideUp(std::ranges::max(counts_), kBlockSize); }
  Stretch Reach(int64_t block, int side) const override {
    const auto start = [&](int64_t b) {
      return static_cast<int64_t>(__int128{counts_[side]} * b / blocks());
    };
    return {start(block), start(block + 1) - start(block)};
  }
  Merge Reduce(int64_t block, std::span<const uint8_t* const> elements) override {
    Status status;
    for (const int side : {0, 1}) status.Update(visit_(side, Reach(block, side), elements[side]));
    return [status] { return status; };
  }

 private:
  Counts counts_;
  Visit visit_;
};

class Search {
 public:
  Search(const std::array<SampleInput, 2>& inputs, int64_t sort_size)
      : maker_(inputs[0].dtype, inputs[1].dtype),
        sort_size_(sort_size),
        counts_{inputs[0].count, inputs[1].count} {}

  Status Solve(Range range, const Resources& resources) {
    if (range.low == range.high) return OkStatus();
    if (range.total() <= sort_size_) return Sort(range, resources);
    const int shift =
        std::max(0, static_cast<int>(std::bit_width(range.high - range.low)) - kBucketBits);
    const bool exact =
        shift == 0 || (range.dtypes[0] != nullptr && maker_.DiffersInTop(kBucketBits));
    Copies copies;
    for (int side = 0; side < 2 && !exact; ++side) {
      if (range.readers[side]->AtRest()) continue;
      copies[side] =
          std::make_shared<SpooledBytes>(range.counts[side] * range.bytes(side), resources.spool);
    }
    std::vector<uint16_t> part_of;
    ASSIGN_OR_RETURN(std::vector<Part> parts,
                     Survey(range, shift, exact, copies, resources, part_of));
    if (parts.empty()) return OkStatus();
    std::array<ReaderPtr, 2> rereaders;
    for (const int side : {0, 1}) {
      if (copies[side] == nullptr) continue;
      rereaders[side] = MakeReader(std::move(copies[side]), *range.dtypes[side],
                                   {range.counts[side]}, {.packed = false});
      range.readers[side] = rereaders[side].get();
    }
    RETURN_IF_ERROR(Gather(range, shift, part_of, resources, parts));
    rereaders = {};
    return SolveParts(parts, resources);
  }

  DistributionStats stats() { return {best(), counts_, {nonfinite_[0], nonfinite_[1]}}; }

 private:
  using Copies = std::array<std::shared_ptr<SpooledBytes>, 2>;
  using Take = absl::FunctionRef<Status(int side, std::span<uint64_t> keys)>;

  __int128 Gap(int64_t first, int64_t second) const {
    const __int128 gap = __int128{first} * counts_[1] - __int128{second} * counts_[0];
    return gap < 0 ? -gap : gap;
  }
  __int128 best() {
    const Lock lock(mutex_);
    return best_;
  }
  void Offer(__int128 gap) {
    const Lock lock(mutex_);
    best_ = std::max(best_, gap);
  }

  // Calls `take` with every key, from several threads but from one at a time for each side.
  Status ForEachKey(const Range& range, const Copies& copies, const Resources& resources,
                    Take take) {
    std::array<Mutex, 2> turns;
    std::array<std::atomic<int64_t>, 2> nonfinite = {};
    const auto visit = [&](int side, Stretch reach, const uint8_t* elements) {
      const int bytes = range.bytes(side);
      if (copies[side] != nullptr)
        RETURN_IF_ERROR(copies[side]->Write(reach.first * bytes, elements, reach.count * bytes));
      constexpr int64_t kBatch = int64_t{8} * kernels::kTileSize;
      std::array<uint64_t, kBatch> keys;
      for (int64_t done = 0; done < reach.count; done += kBatch) {
        const int64_t count = std::min(kBatch, reach.count - done);
        if (range.dtypes[side] == nullptr) std::memcpy(keys.data(), elements + 8 * done, 8 * count);
        for (int64_t at = 0; range.dtypes[side] != nullptr && at < count;
             at += kernels::kTileSize) {
          const auto here = static_cast<int>(std::min<int64_t>(kernels::kTileSize, count - at));
          const int replaced =
              maker_.Make(*range.dtypes[side], elements + (done + at) * bytes, here, &keys[at]);
          if (replaced > 0) nonfinite[side] += replaced;
        }
        const Lock turn(turns[side]);
        RETURN_IF_ERROR(take(side, std::span(keys).first(count)));
      }
      return OkStatus();
    };
    SampleReducer reducer(range.counts, visit);
    const std::array<ScanInput, 2> inputs = {
        {{range.readers[0], range.bytes(0)}, {range.readers[1], range.bytes(1)}}};
    RETURN_IF_ERROR(Scan(reducer, inputs, resources));
    if (range.dtypes[0] != nullptr) nonfinite_ = {nonfinite[0], nonfinite[1]};
    return OkStatus();
  }

  Status Sort(const Range& range, const Resources& resources) {
    std::array<Keys, 2> keys;
    for (const int side : {0, 1}) keys[side].reserve(range.counts[side]);
    RETURN_IF_ERROR(ForEachKey(range, {}, resources, [&](int side, std::span<uint64_t> some) {
      keys[side].insert(keys[side].end(), some.begin(), some.end());
      return OkStatus();
    }));
    for (Keys& sample : keys) SortKeys(sample);
    // Once either sample runs out the gap moves one way, to that at the range's end.
    __int128 widest = 0;
    for (size_t i = 0, j = 0; i < keys[0].size() && j < keys[1].size();) {
      const uint64_t key = std::min(keys[0][i], keys[1][j]);
      while (i < keys[0].size() && keys[0][i] == key) ++i;
      while (j < keys[1].size() && keys[1][j] == key) ++j;
      widest = std::max(widest, Gap(range.before[0] + i, range.before[1] + j));
    }
    Offer(widest);
    return OkStatus();
  }

  // Counts the keys in buckets and offers the gap at each bucket's end. Returns the runs of buckets
  // inside which it could be wider; `part_of` numbers them from 1.
  StatusOr<std::vector<Part>> Survey(const Range& range, int shift, bool exact,
                                     const Copies& copies, const Resources& resources,
                                     std::vector<uint16_t>& part_of) {
    const size_t buckets = ((range.high - range.low) >> shift) + 1;
    // Most pages of this are never written, and calloc leaves those unmapped.
    const std::unique_ptr<int64_t[], void (*)(void*)> memory(
        static_cast<int64_t*>(std::calloc(2 * buckets, sizeof(int64_t))), std::free);
    if (memory == nullptr) return absl::UnavailableError("out of memory");
    const std::array counts = {&memory[0], &memory[buckets]};
    RETURN_IF_ERROR(ForEachKey(range, copies, resources, [&](int side, std::span<uint64_t> keys) {
      int64_t* const counters = counts[side];
      const uint64_t low = range.low;
      for (const uint64_t key : keys) ++counters[(key - low) >> shift];
      return OkStatus();
    }));
    const auto walk = [&](const auto& visit) {
      Counts below = range.before;
      for (size_t bucket = 0; bucket < buckets; ++bucket) {
        if ((counts[0][bucket] | counts[1][bucket]) == 0) continue;
        const Counts through = {below[0] + counts[0][bucket], below[1] + counts[1][bucket]};
        visit(bucket, std::exchange(below, through), through);
      }
    };
    __int128 widest = best();
    walk([&](size_t, const Counts&, const Counts& through) {
      widest = std::max(widest, Gap(through[0], through[1]));
    });
    Offer(widest);
    std::vector<Part> parts;
    if (exact) return parts;
    part_of.resize(buckets);
    const int64_t limit = std::max(sort_size_, range.total() / kMaxParts);
    size_t next = 0;
    walk([&](size_t bucket, const Counts& below, const Counts& through) {
      if (std::max(Gap(through[0], below[1]), Gap(below[0], through[1])) <= widest) return;
      const auto since = [&](const Counts& start) {
        return Counts{through[0] - start[0], through[1] - start[1]};
      };
      if (parts.empty() || Range{.counts = since(parts.back().range.before)}.total() > limit) {
        parts.push_back({{.before = below}});
        next = bucket;
      }
      parts.back().range.counts = since(parts.back().range.before);
      while (next <= bucket) part_of[next++] = static_cast<uint16_t>(parts.size());
    });
    return parts;
  }

  Status Gather(const Range& range, int shift, const std::vector<uint16_t>& part_of,
                const Resources& resources, std::vector<Part>& parts) {
    for (Part& part : parts) {
      for (const int side : {0, 1})
        part.keys[side] =
            std::make_shared<SpooledBytes>(8 * part.range.counts[side], resources.spool);
    }
    RETURN_IF_ERROR(ForEachKey(range, {}, resources, [&](int side, std::span<uint64_t> keys) {
      // Without a branch, as there is no telling which keys are wanted.
      size_t wanted = 0;
      const uint64_t low = range.low;
      for (const uint64_t key : keys) {
        keys[wanted] = key;
        wanted += part_of[(key - low) >> shift] != 0 ? 1 : 0;
      }
      for (const uint64_t key : keys.first(wanted)) {
        Part& part = parts[part_of[(key - low) >> shift] - 1];
        part.buffers[side].push_back(key);
        if (part.buffers[side].size() == kBufferKeys) RETURN_IF_ERROR(part.Flush(side));
      }
      return OkStatus();
    }));
    for (Part& part : parts) {
      for (const int side : {0, 1}) RETURN_IF_ERROR(part.Flush(side));
      if (part.written != part.range.counts)
        return absl::AbortedError("a file changed while it was read");
      part.buffers = {};
    }
    return OkStatus();
  }

  Status SolveParts(std::vector<Part>& parts, const Resources& resources) {
    const auto solve = [&](Part& part, ThreadPool* pool) {
      std::array<ReaderPtr, 2> readers;
      for (const int side : {0, 1}) {
        readers[side] = MakeReader(std::move(part.keys[side]), DtypeNamed("uint64"),
                                   {part.range.counts[side]}, {});
        part.range.readers[side] = readers[side].get();
      }
      part.range.low = std::ranges::min(part.low);
      part.range.high = std::ranges::max(part.high);
      if (resources.interrupt) RETURN_IF_ERROR(resources.interrupt());
      return Solve(part.range, {pool, resources.space, resources.spool, resources.interrupt});
    };
    const auto small = [&](const Part& part) {
      return resources.pool != nullptr && part.range.total() <= sort_size_;
    };
    const auto large = std::partition(parts.begin(), parts.end(), small);
    std::vector<Status> statuses(large - parts.begin());
    if (!statuses.empty())
      SideBySide(*resources.pool, std::ssize(statuses),
                 [&](int64_t i) { statuses[i] = solve(parts[i], nullptr); });
    for (const Status& status : statuses) RETURN_IF_ERROR(status);
    for (Part& part : std::span(large, parts.end())) RETURN_IF_ERROR(solve(part, resources.pool));
    return OkStatus();
  }

  const KeyMaker maker_;
  const int64_t sort_size_;
  const Counts counts_;
  Counts nonfinite_ = {};  // Written only by the passes over the inputs, which run one at a time.
  Mutex mutex_;
  __int128 best_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace

StatusOr<DistributionStats> CompareDistributions(const std::array<SampleInput, 2>& inputs,
                                                 const Resources& resources, int64_t sort_size) {
  // The counters and the parts' buffers, and two sets of keys for each thread that sorts.
  const int64_t threads = resources.pool != nullptr ? resources.pool->size() : 1;
  MemoryClaim claim(resources.space.budget().sorts);
  RETURN_IF_ERROR(claim.Await(
      std::min(64 * (inputs[0].count + inputs[1].count), (24 << 20) + 16 * sort_size * threads),
      resources.interrupt));
  Search search(inputs, sort_size);
  RETURN_IF_ERROR(search.Solve({.readers = {&inputs[0].reader, &inputs[1].reader},
                                .dtypes = {&inputs[0].dtype, &inputs[1].dtype},
                                .counts = {inputs[0].count, inputs[1].count}},
                               resources));
  return search.stats();
}

}  // namespace precision
