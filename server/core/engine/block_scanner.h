#pragma once

#include <cstdint>
#include <vector>

#include "server/core/engine/stats.h"
#include "server/core/engine/tile.h"

namespace precision {

struct BlockResult {
  Stats stats;
  // One bit per element for every kind of mismatch, and a spare word. Empty if there is none.
  std::vector<uint64_t> mismatches;
  std::vector<Reducer::Merge> merges;  // Of the plan's meters.
};

// Scans one block tile by tile. Safe from any thread.
BlockResult ScanBlock(const ScanPlan& plan, const Grid& grid, const BlockData& block,
                      const Hints& hints);

}  // namespace precision
