#include "server/service/drift/lineage.h"

#include <algorithm>
#include <map>
#include <utility>

namespace precision {
namespace {

// Two that run side by side each keep their own drift, until the older is left out of two builds.
bool TakesOver(const Points& next, const Points& own) {
  if (next.empty() || next.back().place < own.back().place) return false;
  const bool is_newer = next.front().place > own.front().place;
  const auto later =
      next.end() - std::ranges::upper_bound(next, own.back().place, {}, &BuildPoint::place);
  const bool overlaps =
      std::ranges::lower_bound(next, own.front().place, {}, &BuildPoint::place)->place <
      own.back().place;
  return overlaps ? is_newer && later >= 2 : is_newer || later > 0;
}

}  // namespace

Lineage LineageOf(std::span<const OwnSeries> family, size_t which) {
  const OwnSeries& own = family[which];
  Lineage lineage{.points = {}, .accepted = own.accepted, .accepted_in = own.key};
  if (own.points.empty()) return lineage;
  std::map<BuildPlace, BuildPoint> earlier;
  for (const OwnSeries& other : family) {
    if (&other == &own) continue;
    lineage.superseded = lineage.superseded || TakesOver(other.points, own.points);
    for (const BuildPoint& point : other.points) {
      if (point.place >= own.points[0].place) break;
      if (const auto [kept, added] = earlier.try_emplace(point.place, point); added)
        kept->second.criteria += other.key;
    }
  }
  // The latest norm holds, of its own and those that start before its first build.
  BuildPlace latest_norm = {INT64_MIN};
  for (const OwnSeries& one : family) {
    const auto norm = std::ranges::find(earlier, one.accepted,
                                        [](const auto& point) { return point.second.position(); });
    if (norm == earlier.end() || norm->first <= latest_norm) continue;
    latest_norm = norm->first;
    lineage.accepted = one.accepted;
    lineage.accepted_in = one.key;
  }
  if (std::ranges::count(own.points, own.accepted, &BuildPoint::position) > 0) {
    lineage.accepted = own.accepted;
    lineage.accepted_in = own.key;
  }
  for (auto& [place, point] : earlier) lineage.points.push_back(std::move(point));
  lineage.points.insert(lineage.points.end(), own.points.begin(), own.points.end());
  MarkChanges(lineage.points);
  return lineage;
}

}  // namespace precision
