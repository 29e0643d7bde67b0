// Readers that make one tensor of several parts, a block at a time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "server/core/tensor/tensor_reader.h"

namespace precision {

// Where the parts of a tensor lie along one of its axes. The flat index runs through a stretch of
// each part in turn, once for each index of the axes before that one.
class Seams {
 public:
  // `extents` are the parts' along `axis`, and add up to the shape's.
  Seams(const Dims& shape, int axis, const Dims& extents);

  int parts() const { return static_cast<int>(starts_.size()) - 1; }
  // How many elements of a part come before the flat index `end`.
  int64_t Before(int part, int64_t end) const;

  // Calls visit(part, first, count) for the stretches that some elements lie in, in order.
  template <typename Visit>
  void ForEachStretch(int64_t first, int64_t count, const Visit& visit) const {
    if (count == 0) return;
    int64_t offset = first % starts_.back();
    auto part = static_cast<int>(std::ranges::upper_bound(starts_, offset) - starts_.begin()) - 1;
    for (const int64_t end = first + count; first < end;) {
      const int64_t here = std::min(end - first, starts_[part + 1] - offset);
      if (here > 0) visit(part, first, here);
      first += here;
      part = (part + 1) % parts();
      offset = starts_[part];
    }
  }

 private:
  std::vector<int64_t> starts_ = {0};  // In one round through the parts, with its length last.
};

// The parts end to end. Their elements have `bytes` each.
ReaderPtr Concatenate(std::vector<ReaderPtr> parts, int bytes, Seams seams);

// The same elements `times` over, where `whole` has `count` of them.
ReaderPtr Repeat(ReaderPtr whole, int bytes, int64_t count, int64_t times);

// What parts of this dtype are added in, or null if they cannot be.
const Dtype* SumDtype(const Dtype& dtype);
// The sum of the parts, in their order. An integer that overflows is an error.
ReaderPtr Sum(std::vector<ReaderPtr> parts, const Dtype& dtype);

}  // namespace precision
