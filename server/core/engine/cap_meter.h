// The element that comes nearest a cap on its error.
#pragma once

#include <memory>

#include "server/core/engine/stats.h"

namespace precision {

// No element may be off by more than `absolute`, or `steps` of the judged dtype at its golden.
struct ErrorCap {
  double absolute = 0;
  double steps = 0;
};

struct NearestCap {
  ErrorCap cap;
  Element element = {};  // Its error is a share of the cap.
};

std::shared_ptr<const NearestCap> MeasureCap(ScanPlan& plan, const ErrorCap& cap);

}  // namespace precision
