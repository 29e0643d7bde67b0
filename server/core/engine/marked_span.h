// Where some elements lie, at little cost: how many they are, the first of them, and the last.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>

#include "server/core/engine/tile.h"

namespace precision {

struct MarkedSpan {
  int64_t count = 0;
  Element first = {};  // With its absolute error.
  int64_t last = -1;

  // `mask` marks at least one element of the tile.
  template <typename T>
  static MarkedSpan Of(const Tile<T>& tile, const TileMask& mask) {
    int low = kernels::kTileSize;
    int high = 0;
    for (int word = 0; word < kernels::kMaskWords; ++word) {
      if (mask[word] == 0) continue;
      low = std::min(low, 64 * word + std::countr_zero(mask[word]));
      high = 64 * word + 63 - std::countl_zero(mask[word]);
    }
    const Element first = tile.ElementAt(low, std::abs(tile.difference(0)[low]));
    return {kernels::Ops<T>().count_marked(mask.data()), first, first.index + high - low};
  }

  // In any order.
  void Merge(const MarkedSpan& other) {
    if (count == 0 || (other.count > 0 && other.first.index < first.index)) first = other.first;
    count += other.count;
    last = std::max(last, other.last);
  }
};

}  // namespace precision
