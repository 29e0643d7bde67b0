// The page for a manifest's cases, whose size is bounded however many they are.

#pragma once

#include <string>
#include <vector>

#include "client/cli/named_report.h"

namespace precision {

// How a manifest's output names a case: "small (matmul on npu)".
std::string CaseTitle(const NamedReport& named);

// " (known: REASON)" for a known failure, the like for one that passed, and else nothing.
std::string KnownRemark(const NamedReport& named);

std::string ManifestPage(const std::vector<NamedReport>& reports, const std::string& summary);

}  // namespace precision
