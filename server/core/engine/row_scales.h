// The size of the golden's values around each element, which its error is held against.
#pragma once

#include <vector>

#include "server/core/engine/meter.h"

namespace precision {

// Makes the plan's segments the rows of `shape`. One that is too short to tell a scale takes in the
// axes before it, and one that is very long is cut.
void CutIntoRows(const Dims& shape, ScanPlan& plan);

// Of the segments of one block.
template <typename T>
class RowScales {
 public:
  struct Row {
    int end;  // In the block.
    T plain;  // The root mean square of the finite values, without a mask's fill.
    // Less than that where a few values dwarf the rest: at most 8 times their geometric mean.
    T typical;
  };

  explicit RowScales(const BlockScan& scan);

  // Writes one of the two for each position of the tile. Tiles come in order.
  void Spread(const Tile<T>& tile, T Row::*scale, T* out);
  // Whether the two differ anywhere in the tile that was spread last.
  bool has_outliers() const { return has_outliers_; }

 private:
  Row Measure(const T* row, int count, int end) const;
  T FillFrom(const T* row, int count, const kernels::Spread<T>& all) const;

  const kernels::TileOps<T>& ops_ = kernels::Ops<T>();
  const T least_normal_;
  std::vector<Row> rows_;
  size_t first_ = 0;  // Of those that reach the last tile.
  bool has_outliers_ = false;
};

}  // namespace precision
