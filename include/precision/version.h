#pragma once

#include <string_view>

namespace precision {

// The build and the packages read their version from this line.
inline constexpr std::string_view kVersion = "0.4.0";

}  // namespace precision
