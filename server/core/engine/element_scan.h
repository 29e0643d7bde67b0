// The reducer that compares tensors element by element.
#pragma once

#include <array>
#include <span>

#include "server/core/engine/mismatch_map.h"
#include "server/core/engine/scan.h"
#include "server/core/engine/stats.h"

namespace precision {

struct ScanResult {
  Stats stats;
  MismatchMap map;
};

// All are in the plan's shape, and null where it has no use for them.
struct ElementInputs {
  std::array<TensorReader*, kOperands> operands = {};
  TensorReader* mask = nullptr;  // Flags.
  // Spread floats, for ElementRule::kCodes.
  TensorReader* scales = nullptr;
  TensorReader* zero_points = nullptr;
};

StatusOr<ScanResult> ScanElements(const ScanPlan& plan, const ElementInputs& inputs,
                                  const Resources& resources);

}  // namespace precision
