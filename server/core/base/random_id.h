#pragma once

#include <string>

namespace precision {

// 32 random hexadecimal digits.
std::string RandomId();

}  // namespace precision
