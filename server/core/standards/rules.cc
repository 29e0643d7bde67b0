#include "server/core/standards/rules.h"

#include <algorithm>
#include <utility>

#include "server/core/base/numbers.h"
#include "server/core/base/text.h"
#include "server/core/base/wording.h"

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
  if (rule.kind == Kind::kBits) return "differ in some bit";
  if (rule.kind == Kind::kCodes) return "are not what the golden rounds to under the scale";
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
  const int64_t mismatches = stats.mismatches.count;
  const CandidateStats& actual = stats.candidates[0];
  if (rule.kind == Kind::kBound && (rule.bound.atol > 0 || rule.bound.rtol > 0)) {
    if (!rule.narrow_arithmetic && !rule.torch_arithmetic) return stats.max_used;
    // The share is that of exact arithmetic, and must not contradict the verdict.
    return mismatches == 0 ? std::min(stats.max_used, 1.0) : std::max(stats.max_used, 1 + 0x1p-11);
  }
  if (rule.limit == 0) return std::nullopt;
  return (rule.kind == Kind::kUlp ? stats.max_ulp : actual.worst_rel.error) / rule.limit;
}

// Only what someone might choose: a wider tolerance would just hide the fault.
void OfferTolerances(const ScanPlan& plan, const Stats& stats, Rule& rule) {
  constexpr double kPlausible = 0.25;
  if (plan.dtypes[kActual]->is_integral() && plan.dtypes[kGolden]->is_integral()) return;
  if (plan.rule.torch_arithmetic) return;
  // Both are padded for the roundings that will apply them.
  const double margin =
      plan.rule.narrow_arithmetic ? 1 + std::ldexp(3.0, -plan.judged->grid.mantissa_bits) : 1;
  const kernels::Bound<double>& bound = plan.rule.bound;
  std::vector<std::string> ways;
  const double size = Summary(stats.candidates[0]).golden_rms.value_or(0);
  if (const double atol = RoundUp(margin * std::max(stats.needed_atol, bound.atol));
      atol <= kPlausible * std::min(size, kLeastFill)) {
    rule.finding.set_passing_atol(atol);
    ways.push_back(fmt::format("atol={}", atol));
  }
  if (const double rtol = RoundUp(margin * std::max(stats.needed_rtol, bound.rtol));
      rtol <= kPlausible) {
    rule.finding.set_passing_rtol(rtol);
    ways.push_back(fmt::format("rtol={}", rtol));
  }
  if (!ways.empty())
    rule.Explain(fmt::format("{}; {} would cover them", rule.finding.note(), Join(ways, " or ")));
}

// Null if the golden is not real.
Rule* AddSignal(const ScanPlan& plan, const Stats& stats, Rules& rules) {
  const Summary actual(stats.candidates[0]);
  const double size = actual.golden_rms.value_or(0);
  if (!IsReal(plan, size)) return nullptr;
  Rule& rule = rules.AtMost("signal", actual.rmse, size / 2);
  if (*actual.rmse < size / 2) return &rule;
  rule.finding.set_outcome(Finding::OUTCOME_VIOLATED);
  return &rule.Explain(fmt::format("the RMSE is {} of the golden's root mean square, which is {}",
                                   Percent(*actual.rmse / size), Brief(size)));
}

}  // namespace

Rule& Rule::Explain(std::string note) {
  if (violated()) finding.set_note(std::move(note));
  return *this;
}

void Rule::AddPart(int64_t index, const Dims& grid, Number score, std::string note) {
  v1::Part& part = *finding.add_parts();
  for (const int64_t coordinate : Coordinates(index, grid)) part.add_coordinates(coordinate);
  if (score) part.set_score(*score);
  part.set_note(std::move(note));
}

Rule& Rule::List(std::vector<Element> elements, std::string_view measure) {
  samples = std::move(elements);
  if (!samples.empty()) finding.set_sample_measure(std::string(measure));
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

Summary::Summary(const CandidateStats& stats)
    : max_abs(ErrorOf(stats.worst_abs)),
      mean_abs(Mean(stats.sum_abs, stats.count)),
      max_rel(ErrorOf(stats.worst_rel)),
      mean_rel(Mean(stats.sum_rel, stats.rel_count)),
      balance(Mean(stats.sum_balance, stats.count)),
      small_error_ratio(Mean(stats.small_errors.count, stats.count - stats.rel_count)) {
  if (stats.count == 0) return;
  rmse = static_cast<double>(std::sqrt(stats.sum_squares / stats.count));
  golden_rms = static_cast<double>(std::sqrt(stats.golden_squares / stats.count));
}

Number RelativeRmse(const ScanPlan& plan, const CandidateStats& stats) {
  const Summary summary(stats);
  if (!summary.rmse) return std::nullopt;
  return *summary.rmse / std::max(*summary.golden_rms, plan.judged->least_normal());
}

bool IsReal(const ScanPlan& plan, double golden_rms) {
  return !plan.dtypes[kGolden]->is_integral() &&
         golden_rms >= std::max(0x1p-20, plan.judged->least_normal());
}

double ErrorBeyondRounding(const ScanPlan& plan, const Stats& stats) {
  const double error = RelativeRmse(plan, stats.candidates[0]).value_or(0);
  if (plan.judged->is_integral()) return error;
  const bool real = plan.dtypes[kGolden]->is_integral() ||
                    IsReal(plan, Summary(stats.candidates[0]).golden_rms.value_or(0));
  return real && error > 2 * LeastError(*plan.judged) ? error : 0;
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
  rule.samples = offenders.first;
  return rule;
}

Rule& Rules::Advise(std::string_view name, std::string note) {
  Rule& rule = Require(name, false).Explain(std::move(note));
  rule.finding.set_outcome(Finding::OUTCOME_ADVISORY);
  return rule;
}

void Rules::Warn(std::string_view name, std::string note) {
  Advise(name, std::move(note)).finding.set_blind(true);
}

void Rules::Evidence(std::string_view name, std::string note, bool firm) {
  Weigh(Require(name, false).Explain(std::move(note)), firm);
}

void Rules::Lost(std::string_view name, const MarkedSpan& lost, std::string_view why, bool firm,
                 const ScanPlan& plan, const Stats& stats) {
  const auto place = [&](int64_t index) { return ShapeText(Coordinates(index, plan.shape)); };
  Evidence(name,
           fmt::format("{} of {}, from {} to {}, {} value or more, {}", lost.count,
                       Counted(stats.visible(plan), "element"), place(lost.first.index),
                       place(lost.last),
                       lost.count == 1 ? "is off by half its" : "are off by half their", why),
           firm);
  fails_by_loss_ = list_.back().violated();
  if (fails_by_loss_ && plan.max_samples > 0) list_.back().List({lost.first}, "absolute");
}

void Rules::Weigh(Rule& evidence, bool firm) const {
  evidence.used.reset();
  if (!firm || !switches_.evidence_fails) {
    evidence.finding.set_outcome(Finding::OUTCOME_ADVISORY);
  } else {
    Guard(evidence).Explain(evidence.finding.note() +
                            ". To allow it, state a tolerance or set evidence=0");
  }
  evidence.finding.set_blind(!evidence.violated());
}

Rule& Rules::Guard(Rule& rule) const {
  rule.finding.set_guard(true);
  return switches_.legacy ? rule.Waive("legacy=1 lets this pass, as the script does") : rule;
}

Rule& Rules::Mismatches(const ScanPlan& plan, const Stats& stats) {
  const ElementRule& element = plan.rule;
  Rule& rule = Mismatches(stats.mismatches, ElementUse(element, stats),
                          stats.mismatches.count > 0 ? Describe(element) : "", plan, stats);
  if (rule.violated() && element.kind == Kind::kBound && element.has_tolerances)
    OfferTolerances(plan, stats, rule);
  return rule;
}

Rule& Rules::Mismatches(const Offenders& offenders, Number worst, std::string_view what,
                        const ScanPlan& plan, const Stats& stats) {
  const int64_t budget = plan.rule.budget;
  mismatch_count_ = offenders.count;
  Rule& rule = AtMost("mismatches", offenders.count, static_cast<double>(budget));
  rule.List(offenders.first, plan.rule.kind == Kind::kUlp        ? "ULP"
                             : plan.rule.kind == Kind::kRelative ? "relative"
                                                                 : "absolute");
  rule.used = stats.candidates[0].count == 0 ? std::nullopt
              : budget > 0                   ? Mean(offenders.count, budget)
                                             : worst;
  if (rule.violated())
    return rule.Explain(CountedOf(offenders.count, stats.visible(plan), "element", what));
  if (stats.nonfinite_mismatches.count > 0)
    rule.finding.set_note("this counts finite elements only");
  return rule;
}

void Rules::Signal(const ScanPlan& plan, const Stats& stats, bool guards) {
  Rule* const rule = AddSignal(plan, stats, *this);
  if (rule == nullptr) return;
  guards_signal_ = guards && !switches_.legacy;
  if (guards) {
    rule->Explain(rule->finding.note() +
                  "; if such values are negligible, state an atol or set signal=0");
  } else {
    rule->Waive("with these criteria that does not decide the verdict");
  }
  Guard(*rule).finding.set_blind(rule->finding.outcome() == Finding::OUTCOME_ADVISORY);
}

void Rules::SignalAsEvidence(const ScanPlan& plan, const Stats& stats, bool firm) {
  // Beside another broken rule it would only repeat that one.
  const bool alone = !violated();
  Rule* const rule = AddSignal(plan, stats, *this);
  if (rule == nullptr) return;
  Guard(*rule).used.reset();
  if (rule->violated()) Weigh(*rule, firm && alone);
}

Rule& Rules::Nonfinite(const ScanPlan& plan, const Stats& stats) {
  Rule& rule = None("nonfinite", stats.nonfinite_mismatches);
  if (!rule.violated()) return rule;
  const bool strict_on_nan = plan.nonfinite == NonfiniteRule::kMatch && !plan.equal_nan &&
                             stats.golden_nonfinite_count > 0;
  return rule.Explain(
      fmt::format("a NaN does not match at {}, and an infinity at {}. The statistics {}{}",
                  Counted(stats.nan_mismatches, "position"),
                  stats.nonfinite_mismatches.count - stats.nan_mismatches,
                  plan.nonfinite == NonfiniteRule::kZero ? "take them for 0" : "leave them out",
                  strict_on_nan ? " (equal_nan=1 lets NaN match NaN)" : ""));
}

Rule& Rules::SoundBaseline(const Stats& stats) {
  const CandidateStats& baseline = stats.candidates[1];
  if (baseline.count == 0) {
    return Guard(Require("baseline_unusable", stats.candidates[0].count == 0)
                     .Explain("the baseline has no finite value to compare with"));
  }
  const Summary summary(baseline);
  const double rmse = *summary.rmse;
  const double signal = *summary.golden_rms;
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

void Rules::PassedByBaseline(const ScanPlan& plan, const Stats& stats, double error) {
  const auto& [actual, baseline] = stats.candidates;
  if (!(error > 0) || baseline.count == 0) return;
  if (actual.sum_squares == baseline.sum_squares && actual.sum_balance == baseline.sum_balance) {
    Warn("baseline_is_actual",
         "the baseline has the very errors of the output, which are more than rounding explains. "
         "Any output passes as its own baseline");
  } else if (error >
             std::max(kPoorBaseline, plan.judged->is_integral() ? 0 : 2 * UnitOf(*plan.judged))) {
    Warn("baseline_poor",
         fmt::format("the output is {} off, and passes only because the baseline is off too. "
                     "Check the baseline and the golden",
                     Percent(error)));
  } else if (const double theirs = RelativeRmse(plan, baseline).value_or(0); theirs >= 0.5) {
    Warn("baseline_poor", fmt::format("the output passes only by the limits of a baseline that is "
                                      "{} off. Check the baseline and the golden",
                                      Percent(theirs)));
  }
}

bool Rules::violated() const { return std::ranges::any_of(list_, &Rule::violated); }

bool Rules::warns() const {
  return std::ranges::any_of(list_, [](const Rule& rule) { return rule.finding.blind(); });
}

}  // namespace precision
