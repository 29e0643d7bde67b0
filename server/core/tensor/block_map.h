// Which block each element of a tensor lies in. Broadcasting is the case of blocks that span whole
// axes.

#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "server/core/tensor/shape.h"

namespace precision {

// With leading extents of 1, if it has fewer than `rank` axes.
inline Dims WithRank(const Dims& shape, size_t rank) {
  Dims longer(rank - std::min(rank, shape.size()), 1);
  longer.insert(longer.end(), shape.begin(), shape.end());
  return longer;
}

// The block that holds a whole tensor, even an empty one.
inline Dims OneBlock(Dims shape) {
  for (int64_t& extent : shape) extent = std::max<int64_t>(extent, 1);
  return shape;
}

// Blocks are numbered row-major, and those at the edges may be partial. Immutable.
class BlockMap {
 public:
  // `block` has the rank of `shape`, and positive extents.
  BlockMap(const Dims& shape, const Dims& block);

  // How many blocks lie along each axis.
  static Dims GridOf(const Dims& shape, const Dims& block);

  // No element before `end` lies in a block from this one on.
  int64_t Begun(int64_t end) const;
  // No element from `end` on lies in a block before this one.
  int64_t Finished(int64_t end) const;
  // The most blocks that can be begun and not finished.
  int64_t open() const { return axes_[0].block_stride; }
  // How many consecutive elements share a block.
  int64_t width() const { return axes_.back().block; }

  // `blocks` consecutive blocks have `width` elements each, from element `at` of those asked for.
  struct Run {
    int64_t at;
    int64_t block;
    int width;
    int blocks;
  };

  template <typename Visit>
  void ForEachRun(int64_t first, int64_t count, const Visit& visit) const {
    const Axis& last = axes_.back();
    for (int64_t at = 0; at < count;) {
      int64_t block = 0;
      for (const Axis& axis : axes_)
        block += (first + at) / axis.stride % axis.extent / axis.block * axis.block_stride;
      const int64_t column = (first + at) % last.extent;
      const int64_t left = std::min({count - at, last.extent - column, kLongestRun});
      const int64_t width = std::min(left, last.block - column % last.block);
      const int64_t blocks = width == last.block ? left / width : 1;
      visit(Run{at, block, static_cast<int>(width), static_cast<int>(blocks)});
      at += width * blocks;
    }
  }

  static constexpr int64_t kLongestRun = 1 << 15;

 private:
  struct Axis {
    int64_t extent;
    int64_t block;
    int64_t stride = 1;
    int64_t block_stride = 1;
  };

  std::vector<Axis> axes_;  // As few as say the same, and at least one.
};

}  // namespace precision
