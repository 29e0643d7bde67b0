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
  rules.Signal(plan, stats, false);
  if (!rules.violated() && Summary(stats.candidates[0]).max_abs > atol)
    rules.PassedByBaseline(plan, stats, ErrorBeyondRounding(plan, stats));
}

Status MakePlan(const Setup& setup, Plan& plan) {
  if (plan.scan.candidates() == 1) return Invalid("a baseline is needed, and there is none");
  plan.scan.rule.decides = false;
  const double factor = setup.parameters.Get("factor");
  const double atol = setup.parameters.Get("atol");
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
           kEqualNan,
           kSameDtype},
          MakePlan,
          true};
}

}  // namespace precision
