// The reducer that compares tensors element by element.
#pragma once

#include <span>

#include "server/core/engine/mismatch_map.h"
#include "server/core/engine/scan.h"
#include "server/core/engine/stats.h"

namespace precision {

struct ScanResult {
  Stats stats;
  MismatchMap map;
};

// `inputs` are the plan's operands, in its shape.
StatusOr<ScanResult> ScanElements(const ScanPlan& plan, std::span<const ScanInput> inputs,
                                  const Resources& resources);

}  // namespace precision
