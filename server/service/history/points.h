// The points of one series, and the drifts in them.

#pragma once

#include <array>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "precision/v1/history.pb.h"
#include "server/service/history/database.h"

namespace precision {

struct BuildPoint {
  v1::Series::Point shown;
  int64_t order = 0;
  int64_t position = 0;
  std::string criteria = {};

  std::pair<int64_t, int64_t> place() const { return {order, position}; }
};

// Oldest first. Where a build ran under several criteria, the latest stand for it.
StatusOr<std::vector<BuildPoint>> ReadPoints(Database& database, const std::string& series);

// One metric of a series. `values` are those of the last of `points`.
struct Track {
  const char* metric;
  // The largest error jumps about more than the others, so it must rise further.
  double caution = 1;
  std::vector<const BuildPoint*> points = {};
  std::vector<double> values = {};
};

// RMSE, tolerance used, and the largest error, from the build at position `accepted` on.
std::array<Track, 3> TracksOf(const std::vector<BuildPoint>& points, int64_t accepted);

// The first open drift, with its evidence and later steps, and without the series' identity.
std::optional<v1::Drift> FindDrift(const std::vector<BuildPoint>& points, int64_t accepted,
                                   double min_ratio);

// Sets the series' points with all that a reader is shown. It has its identity already.
Status ShowPoints(Database& database, std::vector<BuildPoint> points, int64_t accepted,
                  v1::Series& series);

}  // namespace precision
