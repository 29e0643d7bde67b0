// Causes that show as one region of mismatches.

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/core/base/text.h"
#include "server/core/diagnosis/evidence.h"

namespace precision {
namespace {

using Profile = MismatchMap::Profile;

constexpr int64_t kTileAlignment = 8;

struct Range {
  const Profile* profile;
  int64_t begin;
  int64_t end;
  int64_t mismatches;

  int64_t size() const { return end - begin; }
  bool at_end() const { return end == profile->extent; }
  // Sparse mismatches may miss the first and last few indices of an axis that is all wrong.
  bool whole() const { return 5 * size() > 4 * profile->extent; }
  // Whether every index in it has mismatches, as far as is known.
  bool solid() const {
    return end > std::ssize(profile->exact) ||
           std::count(profile->exact.begin() + begin, profile->exact.begin() + end, 0) == 0;
  }
  bool aligned() const {
    return begin % kTileAlignment == 0 && (at_end() || end % kTileAlignment == 0);
  }
};

// From the first to the last index with at least `share` of the largest count. This leaves out
// the strays that ordinary rounding causes.
Range Core(const Profile& profile, int64_t total, double share) {
  if (profile.end > std::ssize(profile.exact)) return {&profile, profile.begin, profile.end, total};
  const double least = share * static_cast<double>(std::ranges::max(profile.exact));
  Range range{&profile, profile.begin, profile.end, total};
  const auto faint = [&](int64_t i) { return static_cast<double>(profile.exact[i]) < least; };
  while (faint(range.begin)) range.mismatches -= profile.exact[range.begin++];
  while (faint(range.end - 1)) range.mismatches -= profile.exact[--range.end];
  return range;
}

std::string Describe(const Evidence& evidence, const std::vector<Range>& ranges,
                     std::string_view separator) {
  std::vector<std::string> parts;
  parts.reserve(ranges.size());
  for (const Range& range : ranges) {
    parts.push_back(fmt::format("{} {} to {} of {}", IndexNoun(evidence, *range.profile),
                                range.begin, range.end - 1, range.profile->extent));
  }
  return Join(parts, separator);
}

MaybeCause Box(const Evidence& evidence) {
  const MismatchMap& map = evidence.scan.map;
  std::vector<Range> limited;
  int64_t inside = map.total();
  double volume = 1;
  for (const Profile& profile : map.profiles()) {
    const Range range = Core(profile, map.total(), 0.125);
    volume *= static_cast<double>(range.whole() ? profile.extent : range.size());
    if (range.whole()) continue;
    limited.push_back(range);
    inside -= map.total() - range.mismatches;
  }
  const double density = static_cast<double>(inside) / volume;
  const double fraction = volume / static_cast<double>(ElementCount(evidence.plan.shape));
  // The log of the odds against this many mismatches falling into so small a box by chance.
  const double surprise = static_cast<double>(inside) * -std::log(fraction);
  if (limited.empty() || 5 * inside < 4 * map.total() || fraction > 0.6 ||
      !(density >= 0.5 ? surprise > 4 : density >= 0.1 && surprise > 40)) {
    return std::nullopt;
  }
  const auto in_plane = [&](const Range& r) { return &map.profiles().back() - r.profile <= 1; };
  if (std::ranges::any_of(limited, [&](const Range& r) { return !in_plane(r) && !r.solid(); }))
    return std::nullopt;
  const bool tiled = volume >= 16 && std::ranges::all_of(limited, [&](const Range& r) {
                       return !in_plane(r) || (r.aligned() && r.size() >= kTileAlignment);
                     });
  const auto plane_limits = std::ranges::count_if(limited, in_plane);
  const bool at_end = std::ranges::all_of(
      limited, [&](const Range& r) { return r.at_end() || (!in_plane(r) && plane_limits > 0); });
  // A whole tile in the last corner is more likely a bad tile than a remainder.
  const bool whole_tile = tiled && plane_limits == 2 && std::ranges::all_of(limited, [&](auto& r) {
                            return !in_plane(r) || r.begin % r.size() == 0;
                          });
  if (!at_end && !tiled) return std::nullopt;
  const bool tail = at_end && !whole_tile;
  return Cause{tail ? "tail" : "block",
               fmt::format("{} hold {}, and {:.0f}% of their elements are wrong: "
                           "look at {}",
                           Describe(evidence, limited, ", "), OfAllMismatches(inside, map.total()),
                           100 * density,
                           tail ? "the remainder loop" : "the tile or core that computes them")};
}

// The remainders of both rows and columns, which make an L.
MaybeCause TwoTails(const Evidence& evidence) {
  const MismatchMap& map = evidence.scan.map;
  if (map.profiles().size() < 2 || map.total() < 24) return std::nullopt;
  const std::vector<Range> edges = {Core(map.profiles().end()[-2], map.total(), 0.6),
                                    Core(map.profiles().back(), map.total(), 0.6)};
  for (const Range& edge : edges) {
    if (!edge.at_end() || 2 * edge.size() > edge.profile->extent) return std::nullopt;
  }
  if (edges[0].mismatches + edges[1].mismatches < map.total()) return std::nullopt;
  return Cause{"tail", fmt::format("the {} mismatches lie in {}: look at the remainder loops",
                                   map.total(), Describe(evidence, edges, " and in "))};
}

// The last elements in memory, which may start in the middle of a row.
MaybeCause FlatTail(const Evidence& evidence) {
  const MismatchMap& map = evidence.scan.map;
  const int64_t count = ElementCount(evidence.plan.shape);
  const int64_t length = count - map.first_index();
  if (map.total() < 8 || 2 * length > count || 5 * map.total() < 4 * length) return std::nullopt;
  return Cause{"tail",
               fmt::format("all {} mismatches are among the last {} of {} elements: look at "
                           "the remainder loop",
                           map.total(), length, count)};
}

}  // namespace

MaybeCause TailOrBlock(const Evidence& evidence) {
  if (evidence.scan.map.total() == 0) return std::nullopt;
  for (const auto find : {Box, FlatTail, TwoTails}) {
    if (MaybeCause cause = find(evidence)) return cause;
  }
  return std::nullopt;
}

}  // namespace precision
