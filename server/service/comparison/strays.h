// Searches that failed before they knew their device. Each stands for its case on any device.

#pragma once

#include <string>
#include <vector>

#include "server/service/comparison/sides.h"

namespace precision {

// The key of the same case with no device.
std::string KeyWithoutDevice(const std::string& key);

// For one side of a case with no device: whether it has only searches that did not pass, and their
// trials.
bool AreStrays(const std::vector<ReportRef>& refs);

// Moves each side's to the devices of its case on which that side has no search.
void PlaceStrays(Cases& cases);

}  // namespace precision
