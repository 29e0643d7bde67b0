// One tile of each tensor, decoded to T and cleared of NaN and infinity.
#pragma once

#include <array>
#include <cstdint>

#include "server/engine/stats.h"

namespace precision {

// The elements of one block, whole-byte and row-major, as readers give them.
struct BlockData {
  int64_t first = 0;
  int count = 0;
  std::array<const uint8_t*, kRoles> bytes = {};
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

// The positions of a tile with NaN or an infinity, sorted by the plan's NonfiniteRule.
struct NonfiniteMasks {
  TileMask counted = {};
  TileMask golden = {};
  TileMask mismatches = {};
  TileMask unjudged = {};
  TileMask infinite_against_finite = {};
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

  int count() const { return count_; }
  // count() rounded up for the kernels.
  int padded() const { return (count_ + 63) & ~63; }
  // 2 if any tensor is complex; part 1 is then the imaginary one.
  int parts() const { return parts_; }
  bool decoded() const { return decoded_; }
  const T* value(int device, int part = 0) const { return Values(RoleOfDevice(device), part); }
  const T* golden(int device, int part = 0) const { return Values(GoldenSlot(device), part); }
  // Positions outside a device's statistics, padding included. Both values are 0 there.
  const TileMask& excluded(int device) const { return excluded_[device]; }
  int included(int device) const { return included_[device]; }

  const uint8_t* bytes(int role, int i = 0) const {
    return block_.bytes[role] + static_cast<ptrdiff_t>(offset_ + i) * plan_.dtypes[role]->bytes();
  }
  Element ElementAt(int i, double error) const;

 private:
  // The baseline may exclude other positions than the actual does, so it has its own golden.
  static constexpr int kBaselineGolden = kRoles;
  static constexpr int GoldenSlot(int device) { return device == 0 ? kGolden : kBaselineGolden; }

  const T* Values(int slot, int part) const {
    if (!decoded_) DecodeAll();
    return values_[slot][part];
  }
  void DecodeAll() const;
  void Decode(int role) const;
  void DecodeParts(const Dtype& dtype, const uint8_t* in, int count, T* out) const;
  TileMask Nonfinite(int role) const;
  TileMask Equal(int role, int other) const;
  TileMask Nan(int role, const TileMask& nonfinite) const;
  void Classify(const std::array<TileMask, kRoles>& nonfinite, NonfiniteMasks& masks) const;
  void Blank(int slot, const TileMask& mask);

  const ScanPlan& plan_;
  const BlockData& block_;
  const kernels::TileOps<T>& ops_ = kernels::Ops<T>();
  int parts_ = 1;
  int offset_ = 0;
  int count_ = 0;
  mutable bool decoded_ = false;
  mutable std::array<std::array<const T*, 2>, kRoles + 1> values_ = {};
  std::array<TileMask, 2> excluded_ = {};
  std::array<int, 2> included_ = {};
  // The slack staggers the buffers, whose addresses would otherwise collide in the cache.
  alignas(64) mutable T buffers_[2][kRoles + 1][kernels::kTileSize + 80];
};

}  // namespace precision
