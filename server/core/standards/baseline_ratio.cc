#include <functional>

#include "server/core/standards/standard.h"

namespace precision {
namespace {

void Judge(double factor, double atol, const ScanPlan& plan, const Stats& stats, Rules& rules) {
  const double baseline = Summary(stats.candidates[1]).max_abs.value_or(0);
  rules.Nonfinite(plan, stats);
  rules.AtMost("max_abs_error", Summary(stats.candidates[0]).max_abs, factor * baseline + atol)
      .Explain(fmt::format("the baseline's largest error is {:.4g}", baseline));
  rules.SoundBaseline(stats);
  // The largest errors may be alike while the rest of the output is lost, and the baseline's is
  // not.
  rules.SignalAsEvidence(
      plan, stats,
      stats.candidates[0].sum_squares > factor * factor * stats.candidates[1].sum_squares);
  if (!rules.violated() && Summary(stats.candidates[0]).max_abs > atol)
    rules.PassedByBaseline(plan, stats, ErrorBeyondRounding(plan, stats));
}

Status MakePlan(const Setup& setup, Plan& plan) {
  if (plan.scan.candidates() == 1) return Invalid("a baseline is needed, and there is none");
  plan.scan.rule.decides = false;
  const double factor = setup.parameters.Get("factor");
  const double atol = setup.parameters.Get("atol");
  PlanEvidence(setup, {"factor", "atol"}, plan);
  plan.leeway = {.elements = {.atol = atol}, .over_baseline = factor / 2};
  plan.judge = std::bind_front(Judge, factor, atol);
  return OkStatus();
}

}  // namespace

Standard BaselineRatioStandard() {
  return {"baseline_ratio",
          "The largest error is at most factor times the baseline's, plus atol.",
          {{"factor", {2}, "Multiplies the baseline's largest error."},
           {"atol", {0}, "Added to the product."},
           kEvidence,
           kEqualNan,
           kSameDtype},
          MakePlan,
          true};
}

}  // namespace precision
