// One tile of each tensor, decoded to T and cleared of NaN and infinity.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "server/core/engine/hidden.h"
#include "server/core/engine/stats.h"
#include "server/core/tensor/decoding.h"

namespace precision {

// The elements of one block, whole-byte and row-major, as readers give them.
struct BlockData {
  int64_t number = 0;
  int64_t first = 0;
  int count = 0;
  std::array<const uint8_t*, kOperands> bytes = {};
  Hidden hidden = {};
  std::array<const float*, kInputs> side_inputs = {};

  // Of the plan's side inputs, a float for each element from `offset` on, which are readable up to
  // Padded(count). Null if there is no such input.
  const float* floats(v1::Role role, int offset = 0) const {
    const float* const all = side_inputs[InputOf(role)];
    return all != nullptr ? all + offset : nullptr;
  }
};

template <typename T>
const uint8_t* AsBytes(const T* values) {
  return reinterpret_cast<const uint8_t*>(values);
}

inline bool IsMarked(const TileMask& mask, int i) { return ((mask[i / 64] >> (i % 64)) & 1) != 0; }
inline void Mark(TileMask& mask, int i) { mask[i / 64] |= uint64_t{1} << (i % 64); }
inline bool AnyMarked(const TileMask& mask) {
  uint64_t any = 0;
  for (const uint64_t word : mask) any |= word;
  return any != 0;
}

inline TileMask Without(TileMask mask, const TileMask& other) {
  for (int w = 0; w < kernels::kMaskWords; ++w) mask[w] &= ~other[w];
  return mask;
}

// How many of the `count` positions from `first` on are marked.
inline int CountMarked(const TileMask& mask, int first, int count) {
  int marked = 0;
  for (int at = first, end = first + count; at < end;) {
    const int here = std::min(end - at, 64 - at % 64);
    marked += std::popcount((mask[at / 64] >> (at % 64)) << (64 - here));
    at += here;
  }
  return marked;
}

// Calls `visit` with each marked position, until it returns false.
template <typename Visit>
void ForEachMarked(const TileMask& mask, const Visit& visit) {
  for (int w = 0; w < kernels::kMaskWords; ++w) {
    for (uint64_t word = mask[w]; word != 0; word &= word - 1) {
      if (!visit(w * 64 + __builtin_ctzll(word))) return;
    }
  }
}

// The positions of a tile with NaN or an infinity, sorted by the plan's NonfiniteRule.
struct NonfiniteMasks {
  TileMask counted = {};
  TileMask golden = {};
  TileMask mismatches = {};
  TileMask unjudged = {};
  TileMask infinite_against_finite = {};
  TileMask nan = {};  // In the actual or the golden.
};

template <typename T>
class Tile {
 public:
  // The plan and the block must outlive the tile.
  Tile(const ScanPlan& plan, const BlockData& block);

  // Moves to tile number `index` of the block. Its values are decoded when they are first used.
  void Load(int index);
  // Applies the NonfiniteRule, after which every value is finite. False, with `masks` untouched,
  // if they all were before.
  bool Clean(NonfiniteMasks& masks);

  int offset() const { return offset_; }  // In the block.
  int count() const { return count_; }
  // count() rounded up for the kernels.
  int padded() const { return Padded(count_); }
  // 2 if any tensor is complex; part 1 is then the imaginary one.
  int parts() const { return parts_; }
  // Whether bytes() says all that value() and golden() would.
  bool as_stored() const { return !cleaned_ && hidden_ == 0; }
  int hidden() const { return hidden_; }
  const T* value(int candidate, int part = 0) const { return Values(OperandOf(candidate), part); }
  const T* golden(int candidate, int part = 0) const { return Values(GoldenSlot(candidate), part); }
  // The candidate minus the golden, or the modulus of that. 64-bit integers subtract exactly.
  const T* difference(int candidate) const;
  // The golden, or its modulus.
  const T* size(int candidate) const;
  // Whether difference() and size() are more than value() - golden() and golden().
  bool indirect(int candidate) const { return parts_ == 2 || wide_integers_[candidate]; }

  // Positions outside a candidate's statistics, padding included. Both values are 0 there.
  const TileMask& excluded(int candidate) const { return excluded_[candidate]; }
  int included(int candidate) const { return included_[candidate]; }

  const uint8_t* bytes(int operand, int i = 0) const {
    return block_.bytes[operand] +
           static_cast<ptrdiff_t>(offset_ + i) * plan_.dtypes[operand]->bytes();
  }
  Element ElementAt(int i, double error) const;
  // The first position in a candidate's statistics at which `values` has `wanted`, else the last.
  int Find(int candidate, const T* values, T wanted) const;

 private:
  // The baseline may exclude other positions than the actual does, so it has its own golden.
  static constexpr int kBaselineGolden = kOperands;
  static constexpr int GoldenSlot(int candidate) {
    return candidate == 0 ? kGolden : kBaselineGolden;
  }

  const T* Values(int slot, int part) const {
    if (!decoded_) DecodeAll();
    return values_[slot][part];
  }
  void DecodeAll() const;
  void Decode(int operand) const;
  void SubtractIntegers(int candidate, T* out) const;
  void AcceptOverflow(NonfiniteMasks& masks) const;
  TileMask Nonfinite(int operand) const;
  TileMask Equal(int operand, int other) const;
  TileMask Nan(int operand, const TileMask& nonfinite) const;
  void Classify(const std::array<TileMask, kOperands>& nonfinite, NonfiniteMasks& masks) const;
  void Blank(int slot, const TileMask& mask) const;

  const ScanPlan& plan_;
  const BlockData& block_;
  const kernels::TileOps<T>& ops_ = kernels::Ops<T>();
  int parts_ = 1;
  int offset_ = 0;
  int count_ = 0;
  int hidden_ = 0;
  std::array<bool, 2> wide_integers_ = {};
  bool cleaned_ = false;
  mutable bool decoded_ = false;
  mutable std::array<bool, 2> has_difference_ = {};
  mutable std::array<bool, 2> has_size_ = {};
  mutable std::array<std::array<const T*, 2>, kOperands + 1> values_ = {};
  std::array<TileMask, 2> excluded_ = {};
  std::array<int, 2> included_ = {};
  // The slack staggers the buffers, whose addresses would otherwise collide in the cache.
  alignas(64) mutable T buffers_[2][kOperands + 1][kernels::kTileSize + 80];
  alignas(64) mutable T differences_[2][kernels::kTileSize + 80];
  alignas(64) mutable T sizes_[2][kernels::kTileSize + 80];
};

}  // namespace precision
