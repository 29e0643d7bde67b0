#include "server/core/standards/blind_spots.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "server/core/base/numbers.h"

namespace precision {
namespace {

// Fewer values are often alike by chance.
constexpr int64_t kLeastCount = 8;
// A baseline is not expected to be further off than this.
constexpr double kWidestByBaseline = 1.0 / 8;
// Values below this share of the golden's root mean square may be its own rounding errors.
constexpr double kDust = 0x1p-16;

std::optional<Leeway> LeewayOf(const ScanPlan& plan) {
  const ElementRule& rule = plan.rule;
  using enum ElementRule::Kind;
  if (!rule.decides) return std::nullopt;
  if (rule.kind == kBound && rule.bound.atol + rule.bound.rtol > 0) return Leeway{rule.bound};
  if (rule.kind == kRelative) return Leeway{{rule.limit * plan.epsilon.value_or(0), rule.limit}};
  if (rule.kind == kUlp && plan.judged->is_float())
    return Leeway{{0, 2 * rule.limit * UnitOf(*plan.judged)}};
  return std::nullopt;
}

void WarnOfZeros(const Plan& plan, const Stats& stats, Rules& rules) {
  const ZeroProbe& zeros = stats.zeros;
  if (!plan.scan.probe_zeros || zeros.mismatches > plan.scan.rule.budget || zeros.max_abs == 0 ||
      stats.nonfinite_count > 0 || rules.guards_signal()) {
    return;
  }
  if (plan.zeros_meet_other_rules && !plan.zeros_meet_other_rules(zeros, stats.candidates[0].count))
    return;
  rules.Warn("zeros_would_pass",
             fmt::format("an output of all zeros would pass: the golden's largest magnitude is {}. "
                         "Tighten the tolerance, or use the standard roundoff",
                         Brief(zeros.max_abs)));
}

// The scripts let an output be NaN or infinite wherever the baseline is.
void WarnOfExcusedNonfinite(const ScanPlan& plan, const Stats& stats, Rules& rules) {
  const int64_t excused = stats.nonfinite_count - stats.golden_nonfinite_count;
  if (plan.nonfinite == NonfiniteRule::kMatch || plan.candidates() == 1 || excused == 0 ||
      stats.nonfinite_mismatches.count > 0)
    return;
  rules.Warn("baseline_wrong_too",
             fmt::format("the baseline is NaN or infinite at {} where the golden is "
                         "finite, and the output may be so there too",
                         Counted(excused, "position")));
}

}  // namespace

void WarnThatConstantPasses(const ScanPlan& plan, int64_t count, double mean, double deviation,
                            Rules& rules) {
  if (count < kLeastCount || deviation <= LeastError(*plan.dtypes[kGolden]) / 2 * std::abs(mean))
    return;
  rules.Warn("constant_would_pass",
             fmt::format("an output that is {} everywhere would pass: the golden varies by only {} "
                         "about that. Choose inputs that make it vary more",
                         Brief(mean), Brief(deviation)));
}

void BlindSpots::Watch(Plan& plan) {
  ScanPlan& scan = plan.scan;
  const Dtype& golden = *scan.dtypes[kGolden];
  const ElementRule& rule = scan.rule;
  const bool exact = rule.decides && scan.candidates() == 1 && rule.budget == 0 &&
                     rule.limit == 0 && rule.bound.atol == 0 && rule.bound.rtol == 0;
  if (plan.watches_small_values && !exact) lost_ = MeasureLostValues(scan);
  const std::optional<Leeway> leeway = plan.leeway ? plan.leeway : LeewayOf(scan);
  if (!leeway || !golden.is_float() || scan.dtypes[kActual]->is_complex()) return;
  leeway_ = *leeway;
  kernels::Bound<double> widest = leeway->elements;
  if (leeway->over_baseline > 0 && scan.candidates() == 2)
    widest.rtol = std::max(widest.rtol, kWidestByBaseline);
  range_ = MeasureGoldenRange(scan, widest);
}

void BlindSpots::WarnOfConstant(const ScanPlan& plan, const Stats& stats, Rules& rules) const {
  const GoldenRange& range = *range_;
  if (range.wide || range.count == 0) return;
  const auto mean = static_cast<double>(range.mean);
  const auto deviation =
      static_cast<double>(std::sqrt(std::max<Wide>(range.deviation_squares, 0) / range.count));
  const double size = std::hypot(mean, deviation);
  const auto allowed = [bound = leeway_.elements](double golden) {
    return bound.either ? std::max(bound.atol, bound.rtol * golden)
                        : bound.atol + bound.rtol * golden;
  };
  const bool within =
      range.greatest - range.least <= allowed(range.least) + allowed(range.greatest) &&
      deviation <= std::min(leeway_.rmse, rules.guards_signal() ? 0.5 : 1) * size;
  if (within || deviation <= leeway_.over_baseline * Summary(stats.candidates[1]).rmse.value_or(0))
    WarnThatConstantPasses(plan, range.count, range.negative ? -mean : mean, deviation, rules);
}

void BlindSpots::JudgeLostValues(const Plan& whole, const Stats& stats, bool warned,
                                 Rules& rules) const {
  const ScanPlan& plan = whole.scan;
  const CandidateStats& actual = stats.candidates[0];
  const double size = std::min(Summary(actual).golden_rms.value_or(0), kLeastFill);
  const bool sound = plan.candidates() == 2 && RelativeRmse(plan, stats.candidates[1]) < 0.5;
  LostValues::Tally all;
  LostValues::Tally unexcused;
  double largest = 0;
  for (const auto& [kind, tally] : lost_->tallies) {
    const auto [power, baseline_too] = kind;
    if (std::ldexp(2.0, power) <= kDust * size) continue;
    all.Merge(tally);
    if (!baseline_too || !sound) unexcused.Merge(tally);
    largest = std::ldexp(2.0, power);
  }
  const auto tells = [&](const LostValues::Tally& lost) {
    return lost.runs > 0 || 4 * lost.elements.count >= std::max<int64_t>(actual.count, 1);
  };
  if (!tells(all)) return;
  // Codes under a scale are meant to lose what is small beside it.
  const bool firm = tells(unexcused) && unexcused.elements.count > plan.rule.budget &&
                    IsReal(plan, size) && !plan.quantisation;
  if (warned && !(firm && whole.evidence_fails)) return;
  rules.Lost(
      "small_values_lost", all.elements,
      fmt::format("and are within the limits only because they are below {}", Brief(largest)), firm,
      plan, stats);
}

void BlindSpots::Judge(const Plan& plan, const Stats& stats, Rules& rules) const {
  WarnOfZeros(plan, stats, rules);
  if (rules.violated()) return;
  const bool warned = rules.warns();
  if (!warned) WarnOfExcusedNonfinite(plan.scan, stats, rules);
  if (!warned && range_ != nullptr) WarnOfConstant(plan.scan, stats, rules);
  if (lost_ != nullptr) JudgeLostValues(plan, stats, warned, rules);
}

}  // namespace precision
