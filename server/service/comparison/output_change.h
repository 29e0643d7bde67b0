// Whether one output that both sides have is worse or better.

#pragma once

#include <optional>
#include <string>

#include "server/service/comparison/case_runs.h"
#include "server/service/drift/points.h"

namespace precision {

struct Movement {
  int direction = 0;  // 1 is worse, and -1 better.
  std::string note = {};
  std::string metric = {};
  double ratio = 0;
};

// How the head's criteria and mask allow more than the base's. Empty if they do not.
std::string Loosening(const OutputRuns& base, const OutputRuns& head);

// `points` are those of the base's series. With none, the result is unset if they are needed.
std::optional<Movement> MovementOf(const OutputRuns& base, const OutputRuns& head, double min_ratio,
                                   Points* points);

}  // namespace precision
