#include "server/standards/standard.h"

namespace precision {
namespace {

void Judge(double factor, double atol, const ScanPlan& plan, const Stats& stats, Rules& rules) {
  const double baseline = Summary(stats.devices[1]).max_abs.value_or(0);
  rules.Nonfinite(plan, stats);
  rules.AtMost("max_abs_error", Summary(stats.devices[0]).max_abs, factor * baseline + atol)
      .Explain(fmt::format("the baseline's largest error is {:.4g}", baseline));
  rules.SoundBaseline(stats);
}

Status MakePlan(const Setup& setup, Plan& plan) {
  if (plan.scan.devices() == 1) return Invalid("a baseline is needed, and there is none");
  plan.scan.rule.decides = false;
  plan.judge =
      std::bind_front(Judge, setup.parameters.Get("factor", 2), setup.parameters.Get("atol", 0));
  return OkStatus();
}

}  // namespace

Standard BaselineRatioStandard() {
  return {"baseline_ratio",
          "The largest error is at most factor times the baseline's, plus atol.",
          {{"factor", "2", "Multiplies the baseline's largest error."},
           {"atol", "0", "Added to the product."},
           kEqualNan,
           kSameDtype},
          MakePlan};
}

}  // namespace precision
