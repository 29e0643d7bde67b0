// Mismatches that recur at a fixed distance.

#include <algorithm>
#include <map>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

#include "server/core/base/text.h"
#include "server/core/diagnosis/evidence.h"

namespace precision {
namespace {

// The commonest distance between the starts of runs of heavy counts, or 0.
int64_t LikelyPeriod(const std::vector<int64_t>& counts) {
  const int64_t heavy = DivideUp(std::ranges::max(counts), 4);
  std::map<int64_t, int> gaps;
  int64_t previous = -1;
  // A run at index 0 may have started before it.
  for (int64_t i = 1; i < std::ssize(counts); ++i) {
    if (counts[i] < heavy || counts[i - 1] >= heavy) continue;
    if (previous >= 0) ++gaps[i - previous];
    previous = i;
  }
  if (gaps.empty()) return 0;
  return std::ranges::max_element(gaps, {}, [](const auto& gap) { return gap.second; })->first;
}

// counts[i] belongs to index `first + i`.
MaybeCause FindPeriod(const std::vector<int64_t>& counts, int64_t first, std::string_view noun) {
  const int64_t period = LikelyPeriod(counts);
  if (period < 2) return std::nullopt;
  std::vector<int64_t> by_phase(period);
  for (int64_t i = 0; i < std::ssize(counts); ++i) by_phase[(first + i) % period] += counts[i];
  const int64_t heavy = DivideUp(std::ranges::max(by_phase), 3);
  int64_t on_phase = 0;
  int64_t slots = 0;
  int64_t filled = 0;
  for (int64_t i = 0; i < std::ssize(counts); ++i) {
    if (by_phase[(first + i) % period] < heavy) continue;
    on_phase += counts[i];
    ++slots;
    filled += counts[i] > 0 ? 1 : 0;
  }
  std::vector<std::string> phases;
  for (int64_t phase = 0; phase < period; ++phase) {
    if (by_phase[phase] >= heavy) phases.push_back(std::to_string(phase));
  }
  const int64_t total = std::reduce(counts.begin(), counts.end());
  const int64_t width = std::ssize(phases);
  // Few repeats need many mismatches in each to be more than chance.
  const bool repeats =
      filled >= 6 * width ? on_phase >= 10 : filled >= 3 * width && on_phase >= 6 * filled;
  if (!repeats || 2 * width > period || 5 * filled < 3 * slots || 10 * on_phase < 9 * total) {
    return std::nullopt;
  }
  const std::string which =
      width <= 4 ? Join(phases)
                 : fmt::format("one of {} values from {} to {}", width, phases[0], phases.back());
  return Cause{
      "periodic",
      fmt::format("{:.0f}% of the mismatches are in {} whose index modulo {} is {}: look at "
                  "the lane or core that takes them",
                  100.0 * static_cast<double>(on_phase) / static_cast<double>(total), noun, period,
                  which)};
}

}  // namespace

MaybeCause Periodic(const Evidence& evidence) {
  const MismatchMap& map = evidence.scan.map;
  if (map.total() == 0) return std::nullopt;
  for (auto profile = map.profiles().rbegin(); profile != map.profiles().rend(); ++profile) {
    if (profile->begin >= std::ssize(profile->exact)) continue;
    if (MaybeCause cause = FindPeriod(profile->exact, 0, IndexNoun(evidence, *profile)))
      return cause;
  }
  return FindPeriod(map.FirstBlock(), map.first_block_start(), "elements");
}

}  // namespace precision
