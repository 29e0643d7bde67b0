#include "server/core/standards/standard.h"

namespace precision {
namespace {

void Judge(const ScanPlan& plan, const Stats& stats, Rules& rules) {
  Rule& nonfinite = rules.Nonfinite(plan, stats);
  // The script lets every NaN through, but an infinite error is over any threshold.
  if (stats.infinite_against_finite == 0) rules.Guard(nonfinite);
  rules.Mismatches(plan, stats);
}

Status MakePlan(const Setup& setup, Plan& plan) {
  plan.scan.rule.kind = ElementRule::Kind::kRelative;
  plan.scan.rule.limit = setup.parameters.Get("threshold");
  plan.scan.epsilon = setup.parameters.Get("epsilon");
  PlanEvidence(setup, {"threshold", "epsilon"}, plan);
  plan.shapes = Plan::Shapes::kCropped;
  plan.judge = Judge;
  return OkStatus();
}

}  // namespace

Standard RelativeStandard() {
  return {"relative",
          "Every relative error |d| / (|g| + epsilon) is below a threshold.",
          {{"threshold", {0.1}, "The least relative error that is a mismatch."},
           {"epsilon", {1e-8}, "Added to |g|."},
           WithDefault(kEqualNan, {1}),
           kMaxMismatches,
           kMaxMismatchRatio,
           kEvidence,
           kSameDtype,
           kLegacy},
          MakePlan};
}

}  // namespace precision
