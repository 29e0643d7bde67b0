// Where a tensor is cut for a scan. It depends on the shape alone.
#pragma once

#include <algorithm>

#include "server/core/engine/scan.h"

namespace precision {

inline constexpr int64_t kBlockSize = 1 << 16;

// Rows of one length, a long one cut into nearly equal parts. A row or a part is a segment, and a
// block is as many whole segments as fit kBlockSize.
class Grid {
 public:
  // With no regard for rows.
  explicit Grid(int64_t elements) : Grid(elements, kBlockSize, kBlockSize) {}
  // `longest` bounds a segment, and is at most kBlockSize.
  Grid(int64_t elements, int64_t row_length, int64_t longest)
      : elements_(elements),
        row_length_(std::max<int64_t>(row_length, 1)),
        parts_(DivideUp(row_length_, longest)),
        segments_(DivideUp(elements, row_length_) * parts_),
        per_block_(kBlockSize / DivideUp(row_length_, parts_)) {}

  int64_t blocks() const { return DivideUp(segments_, per_block_); }
  int64_t row_length() const { return row_length_; }
  int64_t parts() const { return parts_; }

  // By the segments' numbers.
  Stretch SegmentsOf(int64_t block) const {
    return {block * per_block_, std::min(per_block_, segments_ - block * per_block_)};
  }
  // The elements of some segments.
  Stretch ElementsOf(const Stretch& segments) const {
    const int64_t first = StartOf(segments.first);
    return {first, StartOf(segments.end()) - first};
  }
  Stretch Segment(int64_t number) const { return ElementsOf({number, 1}); }
  Stretch Block(int64_t block) const { return ElementsOf(SegmentsOf(block)); }

 private:
  int64_t StartOf(int64_t segment) const {
    if (parts_ == 1) return std::min(elements_, segment * row_length_);
    return static_cast<int64_t>(__int128{segment} * row_length_ / parts_);
  }

  int64_t elements_;
  int64_t row_length_;
  int64_t parts_;
  int64_t segments_;
  int64_t per_block_;
};

}  // namespace precision
