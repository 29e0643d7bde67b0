// The positions that a mask hides.

#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "server/core/engine/scan.h"
#include "server/core/engine/stats.h"
#include "server/core/tensor/decoding.h"

namespace precision {

// Of consecutive elements, one bit each.
class Hidden {
 public:
  Hidden() = default;
  // `flags` is 0 for a hidden position, and may be null.
  Hidden(const uint8_t* flags, int64_t count);

  int64_t count() const { return count_; }
  bool At(int64_t i) const { return count_ > 0 && ((bits_[i / 64] >> (i % 64)) & 1) != 0; }
  // A tile's worth, from any position on.
  TileMask From(int64_t first) const;

  // Puts `fill` at the hidden ones among `count` values, which start at position `first` and have
  // room up to Padded(count).
  template <typename T>
  void Fill(int64_t first, int64_t count, T fill, T* values) const {
    for (int64_t at = 0; count_ > 0 && at < count; at += kernels::kTileSize) {
      const auto here = static_cast<int>(std::min<int64_t>(kernels::kTileSize, count - at));
      kernels::Ops<T>().blank(values + at, From(first + at).data(), Padded(here), fill,
                              values + at);
    }
  }

 private:
  std::vector<uint64_t> bits_;
  int64_t count_ = 0;
};

// Replaces each of `readers` by one of only its visible elements, which wait in the spool, and
// returns how many those are. `mask` gives flags, and all have `count` elements.
StatusOr<int64_t> KeepVisible(TensorReader& mask, int64_t count,
                              std::span<ReaderPtr* const> readers,
                              std::span<const Dtype* const> dtypes, const Resources& resources);

}  // namespace precision
