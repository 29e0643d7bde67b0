#include "server/core/base/times.h"

#include <absl/time/clock.h>

#include <string>

#include "server/core/base/numbers.h"
#include "server/core/base/text.h"

namespace precision {

StatusOr<absl::Time> ParseTime(std::string_view text) {
  text = Trim(text);
  if (const auto days = ParseNumber(text.substr(0, text.size() - 1)); days && text.ends_with('d'))
    return absl::Now() - absl::Hours(24 * *days);
  if (absl::Duration age; absl::ParseDuration(Absl(text), &age)) return absl::Now() - age;
  absl::Time time;
  if (absl::ParseTime("%Y-%m-%d", Absl(text), &time, nullptr)) return time;
  for (const std::string date : {"%Y-%m-%d ", "%Y-%m-%d%ET"}) {
    for (const char* const clock : {"%H:%M", "%H:%M%Ez", "%H:%M:%E*S", "%H:%M:%E*S%Ez"}) {
      if (absl::ParseTime(date + clock, Absl(text), &time, nullptr)) return time;
    }
  }
  return Invalid(
      "\"{}\" is neither a time such as 2026-01-31 or 2026-01-31T14:00 nor an age such as 12h or "
      "7d",
      text);
}

}  // namespace precision
