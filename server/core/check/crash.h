// The result of a kernel that crashed, and so left a log in place of its outputs.
#pragma once

#include <cstddef>
#include <string_view>

#include "precision/v1/precision.pb.h"

namespace precision {

// A client need send no more of a log. It is more than a result keeps, which can so tell that the
// log is cut.
inline constexpr size_t kSentLogBytes = 16 << 10;

// A failure that holds the end of `log`, which may be any bytes, as harmless text.
v1::PrecisionResult CrashResult(std::string_view log);

}  // namespace precision
