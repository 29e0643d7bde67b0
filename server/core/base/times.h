// Times as people type them.
#pragma once

#include <absl/time/time.h>

#include <string_view>

#include "server/core/base/status.h"

namespace precision {

// A date, or a date and a time, in UTC unless it gives an offset; or an age such as 90m, 12h or 7d.
StatusOr<absl::Time> ParseTime(std::string_view text);

}  // namespace precision
