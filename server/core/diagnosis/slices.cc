// Whole indices of one axis that are wrong, where the others are right.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "server/core/base/text.h"
#include "server/core/diagnosis/evidence.h"

namespace precision {
namespace {

constexpr size_t kNamedRuns = 8;

// "1, 3 and 8 to 15".
std::string ListOf(const std::vector<int64_t>& indices) {
  std::vector<std::string> runs;
  size_t at = 0;
  while (at < indices.size() && runs.size() < kNamedRuns) {
    size_t end = at + 1;
    while (end < indices.size() && indices[end] == indices[end - 1] + 1) ++end;
    if (end - at < 3) end = at + 1;
    runs.push_back(end - at == 1 ? fmt::format("{}", indices[at])
                                 : fmt::format("{} to {}", indices[at], indices[end - 1]));
    at = end;
  }
  if (at < indices.size()) runs.push_back(fmt::format("{} more", indices.size() - at));
  const std::string last = runs.back();
  runs.pop_back();
  return runs.empty() ? last : fmt::format("{} and {}", Join(runs), last);
}

}  // namespace

MaybeCause Slices(const Evidence& evidence) {
  const MismatchMap& map = evidence.scan.map;
  if (map.total() == 0) return std::nullopt;
  MaybeCause best;
  double best_density = 0;
  for (const MismatchMap::Profile& profile : map.profiles()) {
    const int64_t slice = ElementCount(evidence.plan.shape) / profile.extent;
    if (slice < 8 || profile.end > std::ssize(profile.exact)) continue;
    const int64_t most = std::ranges::max(profile.exact);
    std::vector<int64_t> wrong;
    int64_t inside = 0;
    int64_t faintest = most;
    int64_t stray = 0;
    for (int64_t index = 0; index < profile.end; ++index) {
      const int64_t count = profile.exact[index];
      if (8 * count < most) {
        stray = std::max(stray, count);
        continue;
      }
      wrong.push_back(index);
      inside += count;
      faintest = std::min(faintest, count);
    }
    const double fraction = static_cast<double>(wrong.size()) / static_cast<double>(profile.extent);
    const double density =
        static_cast<double>(inside) / static_cast<double>(std::ssize(wrong) * slice);
    // The log of the odds against so many mismatches keeping to so few indices, whichever they are.
    const double surprise = static_cast<double>(inside) * -std::log(fraction) -
                            static_cast<double>(wrong.size()) * (1 - std::log(fraction));
    if (20 * inside < 19 * map.total() || 3 * stray > faintest || fraction > 0.9 || density < 0.1 ||
        surprise < 20 || density <= best_density)
      continue;
    best_density = density;
    const bool one = wrong.size() == 1;
    best = Cause{"slices", fmt::format("{} {} of axis {} {} {}, and {:.0f}% of the elements there "
                                       "are wrong: look at what sets {} apart from the other {}",
                                       one ? "index" : "indices", ListOf(wrong), profile.axis,
                                       one ? "holds" : "hold", OfAllMismatches(inside, map.total()),
                                       100 * density, one ? "it" : "them",
                                       profile.extent - std::ssize(wrong))};
  }
  return best;
}

}  // namespace precision
