// The page for a manifest's cases, whose size is bounded however many they are.

#pragma once

#include <string>
#include <vector>

#include "client/cli/junit.h"

namespace precision {

// How a manifest's output names a case: "small (matmul on npu)".
std::string CaseTitle(const NamedReport& named);

std::string ManifestPage(const std::vector<NamedReport>& reports, const std::string& summary);

}  // namespace precision
