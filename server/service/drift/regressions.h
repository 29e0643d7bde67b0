// Open drifts, grouped by the build that caused them. docs/history.md describes the method.

#pragma once

#include <vector>

#include "precision/v1/history.pb.h"
#include "server/service/database/database.h"

namespace precision {

struct DriftGroup {
  v1::Regression regression;
  std::vector<v1::Drift> drifts;  // All of them, largest first, with their evidence.
};

// The filter picks among a group's drifts, and does not change where the group is placed.
StatusOr<std::vector<DriftGroup>> FindRegressions(Database& database,
                                                  const v1::SeriesFilter& filter);

StatusOr<v1::ListRegressionsResponse> ListRegressions(Database& database,
                                                      const v1::ListRegressionsRequest& request);

}  // namespace precision
