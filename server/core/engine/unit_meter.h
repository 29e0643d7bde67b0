// ElementRule::kUnits over the tiles of one block: errors in units of rounding at the local scale.
#pragma once

#include <array>
#include <vector>

#include "server/core/engine/error_meter.h"

namespace precision {

template <typename T>
class UnitMeter {
 public:
  // Finds the scale of each row of the block. Every argument must outlive the meter, which fills
  // its part of `stats`.
  UnitMeter(const ScanPlan& plan, const Grid& grid, const BlockData& block, const Hints& hints,
            Stats& stats);

  // Records a clean tile for each candidate, and returns the actual's mismatches. Tiles come in
  // order.
  TileMask Check(const Tile<T>& tile);

 private:
  struct Row {
    int end;  // In the block.
    T floor;
  };

  void FindRows(const Grid& grid, const BlockData& block);
  T FloorOf(const T* row, int count) const;
  void SpreadFloors(const Tile<T>& tile);
  double Measure(const Tile<T>& tile, int candidate);

  const ScanPlan& plan_;
  const Hints& hints_;
  Stats& stats_;
  const kernels::TileOps<T>& ops_ = kernels::Ops<T>();
  const T least_normal_;
  std::vector<Row> rows_;
  size_t row_ = 0;
  std::array<double, 2> worst_;
  alignas(64) T floors_[kernels::kTileSize];
  alignas(64) T errors_[kernels::kTileSize];
};

}  // namespace precision
