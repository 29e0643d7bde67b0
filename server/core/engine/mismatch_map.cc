#include "server/core/engine/mismatch_map.h"

#include <algorithm>
#include <utility>

#include "server/core/kernels/kernels.h"

namespace precision {
namespace {

// The first set bit from `from` on, or at least `end` if there is none before it.
int64_t NextBit(const uint64_t* mask, int64_t from, int64_t end) {
  for (; from < end; from = (from | 63) + 1) {
    const uint64_t word = mask[from / 64] >> (from % 64);
    if (word != 0) return from + __builtin_ctzll(word);
  }
  return end;
}

// The last set bit before `end`; there must be one.
int64_t PreviousBit(const uint64_t* mask, int64_t end) {
  for (int64_t last = end - 1;; last = (last & ~int64_t{63}) - 1) {
    const uint64_t word = mask[last / 64] << (63 - last % 64);
    if (word != 0) return last - __builtin_clzll(word);
  }
}

}  // namespace

MismatchMap::MismatchMap(const Dims& shape) {
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] > 1) profiles_.push_back({axis, shape[axis], DivideUp(shape[axis], kMaxBins)});
  }
  if (profiles_.empty()) profiles_.push_back({0, 1, 1});
}

// In short rows the bins are a few columns wide, and counting bits bin by bin would be slow.
bool MismatchMap::narrow() const { return profiles_.back().extent <= 1024; }

void MismatchMap::Allocate() {
  for (Profile& profile : profiles_) {
    profile.bins.resize(DivideUp(profile.extent, profile.bin_size));
    profile.exact.resize(std::min(profile.extent, kMaxExact));
  }
  const size_t rows = profiles_.size() > 1 ? profiles_.end()[-2].bins.size() : 1;
  heat_.resize(rows * profiles_.back().bins.size());
  counters_.resize((narrow() ? rows : 1) * profiles_.back().exact.size());
}

void MismatchMap::Add(int64_t first, int count, const std::vector<uint64_t>& mask) {
  if (mask.empty()) return;
  if (heat_.empty()) {
    Allocate();
    first_block_ = mask;
    first_block_start_ = first;
    first_index_ = first + NextBit(mask.data(), 0, count);
    first_block_count_ = count;
  }
  const int64_t columns = profiles_.back().extent;
  for (int64_t bit = NextBit(mask.data(), 0, count); bit < count;) {
    const int64_t row = (first + bit) / columns;
    const int64_t column = first + bit - row * columns;
    const int64_t end = std::min<int64_t>(count, bit + columns - column);
    AddRow(row, column, PreviousBit(mask.data(), end) + 1 - bit, mask.data(), bit);
    bit = NextBit(mask.data(), end, count);
  }
  if (unflushed_rows_ > INT32_MAX) FlushCounters();
}

// Counts on every axis but the last; returns the row of the heat map.
int64_t MismatchMap::CountRow(int64_t row, int64_t count) {
  int64_t heat_row = 0;
  for (size_t i = profiles_.size() - 1; i-- > 0;) {
    Profile& profile = profiles_[i];
    const int64_t index = i == 0 ? row : row % profile.extent;
    if (i > 0) row /= profile.extent;
    const int64_t bin = profile.bin_size == 1 ? index : index / profile.bin_size;
    if (i + 2 == profiles_.size()) heat_row = bin;
    profile.bins[bin] += count;
    if (index < kMaxExact) profile.exact[index] += count;
    profile.begin = std::min(profile.begin, index);
    profile.end = std::max(profile.end, index + 1);
  }
  return heat_row;
}

// Adds a part of one row that starts and ends with a mismatch.
void MismatchMap::AddRow(int64_t row, int64_t column, int64_t length, const uint64_t* mask,
                         int64_t bit) {
  Profile& last = profiles_.back();
  last.begin = std::min(last.begin, column);
  last.end = std::max(last.end, column + length);
  int64_t count = 0;
  kernels::AddBitCounts(mask, bit, length, 1, &count);
  total_ += count;
  ++unflushed_rows_;
  const int64_t heat_row = CountRow(row, count);
  if (column < kMaxExact) {
    kernels::AddBits(mask, bit, std::min(length, kMaxExact - column),
                     &counters_[(narrow() ? heat_row * last.extent : 0) + column]);
  }
  if (narrow()) return;
  int64_t* const cells = &heat_[heat_row * last.bins.size() + column / last.bin_size];
  const int64_t head = std::min(length, last.bin_size - column % last.bin_size);
  const int64_t whole = (length - head) / last.bin_size;
  const int64_t done = head + whole * last.bin_size;
  kernels::AddBitCounts(mask, bit, head, 1, cells);
  kernels::AddBitCounts(mask, bit + head, last.bin_size, whole, cells + 1);
  if (done < length) kernels::AddBitCounts(mask, bit + done, length - done, 1, cells + 1 + whole);
}

void MismatchMap::FlushCounters() {
  Profile& last = profiles_.back();
  const size_t columns = last.exact.size();
  for (size_t row = 0; row * columns < counters_.size(); ++row) {
    for (size_t column = 0; column < columns; ++column) {
      const uint32_t count = std::exchange(counters_[row * columns + column], 0);
      last.exact[column] += count;
      if (narrow()) heat_[row * last.bins.size() + column / last.bin_size] += count;
    }
  }
  unflushed_rows_ = 0;
}

void MismatchMap::Finish() {
  FlushCounters();
  std::vector<int64_t>& bins = profiles_.back().bins;
  for (size_t cell = 0; cell < heat_.size(); ++cell) bins[cell % bins.size()] += heat_[cell];
}

std::vector<int64_t> MismatchMap::FirstBlock() const {
  std::vector<int64_t> flags(first_block_count_);
  for (size_t i = 0; i < flags.size(); ++i) {
    flags[i] = static_cast<int64_t>((first_block_[i / 64] >> (i % 64)) & 1);
  }
  return flags;
}

}  // namespace precision
