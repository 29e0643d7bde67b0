// The size of the golden's values around each element, which its error is held against.
#pragma once

#include <memory>

#include "server/core/engine/meter.h"
#include "server/core/kernels/units.h"

namespace precision {

// Makes the plan's segments the rows of `shape`. One that is too short to tell a scale takes in the
// axes before it, and one that is very long is cut.
void CutIntoRows(const Dims& shape, ScanPlan& plan);

// Of the segments of one block. They are measured as the tiles reach them, so that the golden is
// fetched from memory once.
template <typename T>
class RowScales {
 public:
  using Row = kernels::RowScale<T>;

  // Unless it `wants_typical`, only the plain scales mean anything.
  RowScales(const BlockScan& scan, bool wants_typical);

  // Writes one of the two for each position of the tile, and may write 16 more. Tiles come in
  // order.
  kernels::SpreadRows<T> Spread(const Tile<T>& tile, T Row::*scale, T* out);

 private:
  void MeasureNextRows();
  // Hidden positions become infinite.
  void Decode(int first, int count, T* values) const;
  void MeasureUnusual(const T* row, int count, Row& scales) const;
  T FillFrom(const T* row, int count, const kernels::Spread<T>& all) const;

  const kernels::TileOps<T>& ops_ = kernels::Ops<T>();
  const kernels::UnitOps<T>& unit_ops_ = kernels::OpsForUnits<T>();
  const BlockScan& scan_;
  const Stretch segments_;
  const T least_normal_;
  const bool wants_typical_;
  kernels::ScaleFunction<T> scale_bytes_ = nullptr;
  std::unique_ptr<Row[]> rows_;
  int measured_rows_ = 0;
  int measured_end_ = 0;  // In the block.
  int first_ = 0;         // Of the rows that reach the last tile.
};

}  // namespace precision
