// The engine's statistics as the API's messages.
#pragma once

#include "precision/v1/precision.pb.h"
#include "server/core/engine/stats.h"

namespace precision {

void FillSample(const ScanPlan& plan, const Element& element, v1::Sample& sample);
void FillErrorStats(const ScanPlan& plan, const Stats& stats, int candidate, v1::ErrorStats& out);

}  // namespace precision
