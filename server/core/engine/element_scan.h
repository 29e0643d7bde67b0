// The reducer that compares tensors element by element.
#pragma once

#include <array>

#include "server/core/engine/mismatch_map.h"
#include "server/core/engine/scan.h"
#include "server/core/engine/stats.h"

namespace precision {

struct ScanResult {
  Stats stats;
  MismatchMap map;
};

// By input, in the plan's shape, and null for one that is not there. The operands give their own
// elements, the mask flags, and the plan's side inputs a float for each element.
using ElementInputs = std::array<TensorReader*, kInputs>;

// How work that was asked only for a verdict ends, if that may not be a pass with no warning.
inline Status NeedsReport() { return {StatusCode::kOutOfRange, ""}; }
inline bool IsNeedOfReport(const Status& status) { return absl::IsOutOfRange(status); }

StatusOr<ScanResult> ScanElements(const ScanPlan& plan, const ElementInputs& inputs,
                                  const Resources& resources);

}  // namespace precision
