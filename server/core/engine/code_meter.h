// The element rule of quantised codes under their own scales, and the audit of those.
#pragma once

#include <memory>
#include <optional>

#include "server/core/engine/scale_audit.h"

namespace precision {

struct CodeStats {
  std::optional<ScaleAudit> audit;
  kernels::RoundingSums rounding = {};  // For stochastic codes.
};

// Makes this the element rule of a plan whose actual is quantised. With equal_nan, a block whose
// scale is not finite is left to the audit.
StatusOr<std::shared_ptr<const CodeStats>> MeasureCodes(ScanPlan& plan, const Dims& shape,
                                                        const ScaleLimits& limits);

}  // namespace precision
