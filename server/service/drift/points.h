// The points of one series, and the drifts in them.

#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "precision/v1/history.pb.h"
#include "server/service/database/database.h"

namespace precision {

// What orders the builds of a branch: the stated order, when each was first seen, and its arrival.
using BuildPlace = std::array<int64_t, 3>;

struct KnownBuild {
  std::string key;
  std::string name;
  BuildPlace place = {};
};
// Those of the keys that a build has, in no order.
StatusOr<std::vector<KnownBuild>> ReadBuilds(Database& database, const Values& keys);

struct BuildPoint {
  v1::Series::Point shown;
  BuildPlace place = {};
  std::string criteria = {};
  bool rounded = false;  // Whether the error of every run was at most one rounding.

  int64_t position() const { return place[2]; }
};
// Oldest first. Where a build ran under several criteria, the latest stand for it.
using Points = std::vector<BuildPoint>;

inline constexpr int64_t kMaxPoints = 2000;

// Marks each point whose criteria differ from those of the one before, or whose mask hides more.
void MarkChanges(Points& points);

// Reads many series in few queries.
class PointReader {
 public:
  // Only with `whole` do the points have their reports.
  explicit PointReader(Database& database, bool whole = false)
      : database_(database), whole_(whole) {}

  // Calls `take` with the position of each of `lines`, and the points of each series that it has
  // the key of.
  Status Read(std::span<const std::vector<std::string>> lines,
              absl::FunctionRef<void(size_t, std::vector<Points>)> take);

 private:
  StatusOr<std::map<std::string, Points>> ReadSome(const Values& keys);
  Status LearnBuilds(const Rows& points);

  Database& database_;
  const bool whole_;
  absl::flat_hash_map<std::string, KnownBuild> builds_;
};

// One metric of a series. `values` are those of the last of `points`.
struct Track {
  const char* metric;
  // The largest error jumps about more than the others, so it must rise further.
  double caution = 1;
  // No more elements than this decide it, as it is a maximum.
  double most_freedom = INFINITY;
  std::vector<const BuildPoint*> points = {};
  std::vector<double> values = {};
};

// RMSE, tolerance used, and the largest error, from the build at position `accepted` on. A fall
// that came with a wider mask is taken out.
std::array<Track, 3> TracksOf(const std::vector<BuildPoint>& points, int64_t accepted);

// The median of FreedomOf the points, for an output of `count` elements.
std::optional<double> UsualFreedom(const Points& points, double count);

// The first open drift, with its evidence and later steps, and without the series' identity.
std::optional<v1::Drift> FindDrift(const std::vector<BuildPoint>& points, int64_t accepted,
                                   double min_ratio, double count);

// Sets the series' points with all that a reader is shown. It has its identity already.
Status ShowPoints(Database& database, std::vector<BuildPoint> points, v1::Series& series);

}  // namespace precision
