// One output of a whole model, as far as it can be judged without those before it.

#include <algorithm>
#include <cmath>

#include "server/core/base/numbers.h"
#include "server/core/standards/standard.h"

namespace precision {
namespace {

// For the diagnosis, an element is wrong if it is off by this many of LeastLayerError at the scale
// of its row.
constexpr double kWrongUnits = 24;

void JudgeFloats(double max_error, double over_baseline, const ScanPlan& plan, const Stats& stats,
                 Rules& rules) {
  rules.Nonfinite(plan, stats);
  const Number error = RelativeRmse(plan, stats.candidates[0]);
  rules.AtMost("max_error", error, max_error)
      .Explain("the RMSE over the golden's root mean square is more than any rounding builds up");
  const Number baseline = RelativeRmse(plan, stats.candidates[1]);
  if (!baseline) return;
  rules.AtMost("over_baseline", error, over_baseline * std::max(*baseline, plan.rule.unit))
      .Explain(fmt::format("the baseline's error at this output is {}", Brief(*baseline)));
}

// An index that flips on a near tie is far off, and yet says little.
void JudgeIntegers(double max_error, const ScanPlan& plan, const Stats& stats, Rules& rules) {
  rules.Nonfinite(plan, stats);
  rules.CountMismatches(stats.mismatches.count);
  const auto count = static_cast<double>(stats.candidates[0].count);
  Rule& rule = rules.AtMost(
      "max_error",
      count > 0 ? Number(static_cast<double>(stats.mismatches.count) / count) : std::nullopt,
      max_error);
  rule.Explain("this share of the integers differ").samples = stats.mismatches.first;
}

Status MakePlan(const Setup& setup, Plan& plan) {
  Parameters& parameters = setup.parameters;
  ScanPlan& scan = plan.scan;
  const double max_error = parameters.Get("max_error");
  const double over_baseline = parameters.Get("over_baseline");
  if (parameters.Get("growth") < 1) return Invalid("parameter growth must be at least 1");
  scan.rule.decides = false;
  if (setup.dtype.is_integral()) {
    plan.judge = std::bind_front(JudgeIntegers, max_error);
    return OkStatus();
  }
  scan.rule.kind = ElementRule::Kind::kUnits;
  scan.rule.unit = LeastLayerError(setup.dtype);
  scan.rule.limit = std::min(kWrongUnits, 0.5 / scan.rule.unit);
  scan.relative_rmse = true;
  scan.accepts_overflow = true;
  plan.judge = std::bind_front(JudgeFloats, max_error, over_baseline);
  return OkStatus();
}

}  // namespace

double LeastLayerError(const Dtype& dtype) {
  const int bits = dtype.part().grid.mantissa_bits + 1;
  // float32 and float64 accumulate in their own precision.
  return std::ldexp(bits >= 24 ? 64.0 : 1.0, -bits);
}

Standard LayersStandard() {
  return {kLayers,
          "The outputs of a whole model, in the order that they ran: names the first whose error "
          "jumps.",
          {{"growth", {3}, "An output's error may be this many times the largest before it."},
           {"over_baseline", {2}, "With a baseline, this many times the baseline's instead."},
           {"max_error",
            {0.2},
            "The most for any output: its RMSE over the golden's root mean square."},
           kEqualNan},
          MakePlan,
          true};
}

}  // namespace precision
