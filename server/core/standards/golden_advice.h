// What to tell an author whose output fails roundoff because of the golden, and not the kernel.
#pragma once

#include <string>

#include "server/core/engine/unit_meter.h"

namespace precision {

// For a failure with these `sums`, in units of `unit`. Empty if the golden looks sound.
std::string AdviseOnGolden(const ScanPlan& plan, const Stats& stats, const UnitSums& sums,
                           double unit);

}  // namespace precision
