#include "server/service/comparison/output_change.h"

#include <algorithm>
#include <cmath>

#include "server/core/base/numbers.h"
#include "server/core/report/presentation.h"
#include "server/service/drift/chance.h"

namespace precision {
namespace {

constexpr size_t kUsed = 1;
constexpr size_t kLargest = 2;

double Ratio(double before, double after) {
  return before > 0 ? after / before : after > 0 ? INFINITY : 1;
}

// For two that both fail. The figures leave out what is not finite, and some standards have none.
std::optional<Movement> FailsMore(const OutputRuns& base, const OutputRuns& head,
                                  double min_ratio) {
  for (const auto& [metric, count] : {std::pair("nonfinite_mismatch_count", &OutputRuns::nonfinite),
                                      {"mismatch_count", &OutputRuns::mismatches}}) {
    const auto before = static_cast<double>(base.*count);
    const auto after = static_cast<double>(head.*count);
    // The square root of a count has a standard deviation of a half.
    const bool first_nan = count == &OutputRuns::nonfinite && before == 0 && after > 0;
    if (first_nan || (after >= min_ratio * before && std::sqrt(after) - std::sqrt(before) > 2.8)) {
      return Movement{1, fmt::format("{} went from {} to {}", metric, base.*count, head.*count),
                      metric, Ratio(before, after)};
    }
  }
  if (base.figures[0] && !head.figures[0]) return Movement{1, head.summary, "rmse", INFINITY};
  return std::nullopt;
}

double Freedom(const OutputRuns& base, const OutputRuns& head, const Points& points) {
  const auto count = static_cast<double>(base.elements);
  const auto of = [&](const OutputRuns& runs) {
    return FreedomOf(count, runs.figures[0].value_or(0), runs.figures[kLargest].value_or(0));
  };
  return JointFreedom(UsualFreedom(points, count).value_or(of(base)), of(head));
}

}  // namespace

std::string Loosening(const OutputRuns& base, const OutputRuns& head) {
  const ChangedCriteria criteria = CriteriaChange(base.criteria, head.criteria);
  std::string text = criteria.loosened ? criteria.text : "";
  if (HidesMore(HiddenShare(base.hidden, base.elements), HiddenShare(head.hidden, head.elements))) {
    text += fmt::format("{}hidden elements {} to {}, of {}", text.empty() ? "" : ", ", base.hidden,
                        head.hidden, head.elements + head.hidden);
  }
  return text;
}

std::optional<Movement> MovementOf(const OutputRuns& base, const OutputRuns& head, double min_ratio,
                                   Points* points) {
  const ChangedCriteria criteria = CriteriaChange(base.criteria, head.criteria);
  Movement better;
  if (base.failed && !head.failed && Loosening(base, head).empty())
    better = {-1, "it failed in the base"};
  if (points != nullptr) {
    const auto own = std::ranges::find(*points, base.build,
                                       [](const BuildPoint& point) { return point.shown.build(); });
    if (own != points->end()) points->erase(own + 1, points->end());
  }
  const std::array<Track, 3> tracks = TracksOf(points != nullptr ? *points : Points(), 0);
  for (size_t metric = 0; metric < tracks.size(); ++metric) {
    const Track& track = tracks[metric];
    const std::optional<double> before = base.figures[metric];
    const std::optional<double> after = head.figures[metric];
    if (!before || !after || (metric == kUsed && !criteria.text.empty())) continue;
    const double ratio = Ratio(*before, *after);
    // With a looser tolerance, what the base's would have failed is worse too.
    const bool hidden = metric == kLargest && criteria.loosened && !base.failed &&
                        base.figures[kUsed].value_or(0) * ratio > 1;
    const double least =
        hidden ? std::min(ratio, min_ratio * track.caution) : min_ratio * track.caution;
    const int at_most = DirectionOfChange({}, *before, *after, least, INFINITY, head.roundings);
    const bool may_be_better = metric == 0 && better.direction == 0 &&
                               head.nonfinite <= base.nonfinite && head.hidden <= base.hidden;
    if (at_most == 0 || (at_most < 0 && !may_be_better)) continue;
    if (points == nullptr) return std::nullopt;
    const int direction = DirectionOfChange(
        track.values, *before, *after, least,
        std::min(Freedom(base, head, *points), track.most_freedom), head.roundings);
    if (direction == 0) continue;
    const auto text = metric == kUsed ? Percent : Brief;
    better = {direction,
              fmt::format("{} went from {} to {}", track.metric, text(*before), text(*after)),
              track.metric, ratio};
    if (direction > 0) return better;
  }
  return base.failed && head.failed ? FailsMore(base, head, min_ratio).value_or(better) : better;
}

}  // namespace precision
