#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace precision::test {

// Sound inputs for one of Fuzz's targets.
std::vector<std::string> Seeds(std::string_view target);

}  // namespace precision::test
