// One check, from a valid request to its results.
#pragma once

#include "server/core/check/checker.h"

namespace precision {

// Small outputs run side by side, each on one thread, and large ones in turn on all of them. The
// results, and which error ends the check, do not depend on that. With `verdict_only`, see Compare.
Status RunOutputs(const v1::CheckRequest& request, const Sources& sources,
                  const CheckLimits& limits, const Resources& resources, StreamIntake& intake,
                  bool verdict_only, v1::CheckReport& report);

}  // namespace precision
