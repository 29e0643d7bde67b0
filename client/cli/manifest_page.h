// The page for a manifest's cases, whose size is bounded however many they are.

#pragma once

#include <string>
#include <vector>

#include "client/cli/junit.h"

namespace precision {

std::string ManifestPage(const std::vector<NamedReport>& reports, const std::string& summary);

}  // namespace precision
