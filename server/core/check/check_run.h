// One check, from a valid request to its results.
#pragma once

#include "server/core/check/checker.h"
#include "server/core/check/comparison.h"

namespace precision {

// Small outputs run side by side, each on one thread, and large ones in turn on all of them. The
// results, and which error ends the check, do not depend on that. Detail::kSummary is only for
// the passes among many results, and kVerdict ends the check at the first that it does not suit.
Status RunOutputs(const v1::CheckRequest& request, const Sources& sources,
                  const CheckLimits& limits, const Resources& resources, StreamIntake& intake,
                  Detail detail, v1::CheckReport& report);

}  // namespace precision
