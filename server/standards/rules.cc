#include "server/standards/rules.h"

#include <algorithm>
#include <cmath>

#include "server/base/text.h"

namespace precision {
namespace {

using Finding = v1::Finding;
using Kind = ElementRule::Kind;

Number Mean(Wide sum, int64_t count) {
  return count > 0 ? Number(static_cast<double>(sum / count)) : std::nullopt;
}

Number ErrorOf(const Element& worst) { return worst.found() ? Number(worst.error) : std::nullopt; }

// Up to three digits, with a margin for the float32 arithmetic that will apply the tolerance.
double RoundUp(double tolerance) {
  const double padded = tolerance * (1 + 0x1p-20);
  const double unit = std::pow(10.0, std::floor(std::log10(padded)) - 2);
  if (!std::isnormal(unit)) return padded;
  return std::strtod(fmt::format("{:.2e}", std::ceil(padded / unit) * unit).c_str(), nullptr);
}

std::string Describe(const ElementRule& rule) {
  const kernels::Bound<double>& bound = rule.bound;
  if (rule.kind == Kind::kBits) return "differ in their bits";
  if (rule.kind == Kind::kUlp) return fmt::format("are more than {} ULP off", Brief(rule.limit));
  if (rule.kind == Kind::kRelative) {
    return fmt::format("have a relative error of {} or more", Brief(rule.limit));
  }
  if (bound.rtol == 0) {
    return bound.atol == 0 ? "differ" : fmt::format("are off by more than {}", Brief(bound.atol));
  }
  if (bound.either) {
    return fmt::format("are off by more than max({}, {} * |golden|)", Brief(bound.atol),
                       Brief(bound.rtol));
  }
  return fmt::format("are off by more than {} + {} * |golden|", Brief(bound.atol),
                     Brief(bound.rtol));
}

// The largest error over what was allowed, if anything was.
Number ElementUse(const ElementRule& rule, const Stats& stats) {
  const DeviceStats& actual = stats.devices[0];
  if (actual.count == 0) return std::nullopt;
  if (rule.budget > 0) return Mean(stats.mismatches.count, rule.budget);
  if (rule.kind == Kind::kBound && (rule.bound.atol > 0 || rule.bound.rtol > 0)) {
    return stats.max_used;
  }
  if (rule.limit == 0) return std::nullopt;
  return (rule.kind == Kind::kUlp ? stats.max_ulp : actual.worst_rel.error) / rule.limit;
}

}  // namespace

Rule& Rule::Explain(std::string note) {
  if (violated()) finding.set_note(std::move(note));
  return *this;
}

Rule& Rule::Waive(std::string_view reason) {
  used.reset();
  if (violated()) {
    finding.set_outcome(Finding::OUTCOME_ADVISORY);
    const std::string& note = finding.note();
    finding.set_note(fmt::format("{}{}{}", note, note.empty() ? "" : "; ", reason));
  }
  return *this;
}

Summary::Summary(const DeviceStats& stats)
    : max_abs(ErrorOf(stats.worst_abs)),
      mean_abs(Mean(stats.sum_abs, stats.count)),
      max_rel(ErrorOf(stats.worst_rel)),
      mean_rel(Mean(stats.sum_rel, stats.rel_count)),
      balance(Mean(stats.sum_balance, stats.count)),
      small_error_ratio(Mean(stats.small_errors.count, stats.count - stats.rel_count)) {
  if (stats.count > 0) rmse = static_cast<double>(std::sqrt(stats.sum_squares / stats.count));
}

Rule& Rules::Require(std::string_view name, bool holds) {
  Rule& rule = list_.emplace_back();
  rule.finding.set_rule(std::string(name));
  rule.finding.set_outcome(holds ? Finding::OUTCOME_MET : Finding::OUTCOME_VIOLATED);
  return rule;
}

Rule& Rules::AtMost(std::string_view name, Number observed, double limit) {
  Rule& rule = Require(name, observed && *observed <= limit);
  rule.finding.set_limit(limit);
  if (!observed) {
    rule.finding.set_outcome(Finding::OUTCOME_NOT_APPLICABLE);
    return rule;
  }
  rule.finding.set_observed(*observed);
  if (limit > 0) rule.used = std::isnan(*observed) ? INFINITY : *observed / limit;
  return rule;
}

Rule& Rules::None(std::string_view name, const Offenders& offenders) {
  Rule& rule = AtMost(name, offenders.count, 0);
  rule.offenders = &offenders;
  return rule;
}

Rule& Rules::Advise(std::string_view name, std::string note) {
  Rule& rule = Require(name, false).Explain(std::move(note));
  rule.finding.set_outcome(Finding::OUTCOME_ADVISORY);
  return rule;
}

Rule& Rules::Guard(Rule& rule) const {
  rule.finding.set_guard(true);
  return legacy_ ? rule.Waive("legacy=1 lets this pass, as the script does") : rule;
}

Rule& Rules::Mismatches(const ScanPlan& plan, const Stats& stats) {
  Rule& rule = AtMost("mismatches", stats.mismatches.count, static_cast<double>(plan.rule.budget));
  rule.offenders = &stats.mismatches;
  rule.used = ElementUse(plan.rule, stats);
  if (!rule.violated()) return rule;
  rule.Explain(fmt::format("{} of {} elements {}", stats.mismatches.count, ElementCount(plan.shape),
                           Describe(plan.rule)));
  if (plan.rule.kind == Kind::kBound && plan.rule.has_tolerances) {
    std::vector<std::string> ways;
    if (const double atol = RoundUp(stats.needed_atol); std::isfinite(atol)) {
      rule.finding.set_passing_atol(atol);
      ways.push_back(fmt::format("atol={}", atol));
    }
    if (const double rtol = RoundUp(stats.needed_rtol); std::isfinite(rtol)) {
      rule.finding.set_passing_rtol(rtol);
      ways.push_back(fmt::format("rtol={}", rtol));
    }
    if (!ways.empty()) {
      rule.Explain(fmt::format("{}; {} would cover them", rule.finding.note(), Join(ways, " or ")));
    }
  }
  return rule;
}

Rule& Rules::Nonfinite(const ScanPlan& plan, const Stats& stats) {
  Rule& rule = None("nonfinite", stats.nonfinite_mismatches);
  if (!rule.violated()) return rule;
  const bool strict_on_nan = plan.nonfinite == NonfiniteRule::kMatch && !plan.equal_nan &&
                             stats.golden_nonfinite_count > 0;
  return rule.Explain(fmt::format("{} positions hold a NaN or an infinity that does not match{}",
                                  stats.nonfinite_mismatches.count,
                                  strict_on_nan ? " (equal_nan=1 lets NaN match NaN)" : ""));
}

Rule& Rules::SoundBaseline(const Stats& stats) {
  const DeviceStats& baseline = stats.devices[1];
  if (baseline.count == 0) {
    return Guard(Require("baseline_unusable", stats.devices[0].count == 0)
                     .Explain("the baseline has no finite value to compare with"));
  }
  const auto rmse = static_cast<double>(std::sqrt(baseline.sum_squares / baseline.count));
  const auto signal = static_cast<double>(std::sqrt(baseline.golden_squares / baseline.count));
  const bool judgeable = signal > 0x1p-14;
  Rule& rule = Require("baseline_unusable", !judgeable || rmse < signal / 2);
  if (judgeable) {
    rule.finding.set_observed(rmse);
    rule.finding.set_limit(signal / 2);
  }
  return Guard(rule.Explain(
      "the baseline's RMSE is at least half the golden's root mean square, so being as good as the "
      "baseline proves nothing"));
}

bool Rules::violated() const { return std::ranges::any_of(list_, &Rule::violated); }

}  // namespace precision
