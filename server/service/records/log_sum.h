#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>

namespace precision {

// A figure over several runs. The fields add up, which is how the database merges two of these.
struct LogSum {
  int64_t count = 0;
  int64_t zeros = 0;
  double logs = 0;

  void Add(std::optional<double> value) {
    if (!value || std::isnan(*value)) return;
    ++count;
    if (*value > 0) {
      logs += std::log(std::min(*value, 1e300));
    } else {
      ++zeros;
    }
  }

  // The geometric mean of the values above 0, or 0 if most are not. Unset if there are none.
  std::optional<double> Mean() const {
    if (count == 0) return std::nullopt;
    return 2 * zeros > count ? 0 : std::exp(logs / static_cast<double>(count - zeros));
  }
};

}  // namespace precision
