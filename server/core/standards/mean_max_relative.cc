// The default of CANN's test kit.

#include <string_view>

#include "server/core/standards/standard.h"

namespace precision {
namespace {

void Below(std::string_view name, Number observed, double limit, Rules& rules) {
  Rule& rule = rules.AtMost(name, observed, limit);
  if (observed == limit) rule.finding.set_outcome(v1::Finding::OUTCOME_VIOLATED);
  rule.Explain("it must be below the limit");
}

Status MakePlan(const Setup& setup, Plan& plan) {
  Parameters& parameters = setup.parameters;
  const Number mean = parameters.Find("mean_rel_error");
  if (!mean) return Invalid("there is no default for {}; set mean_rel_error", setup.dtype.name);
  const double most = parameters.Get("max_rel_error", 10 * *mean);
  ScanPlan& scan = plan.scan;
  scan.epsilon = parameters.Get("epsilon");
  scan.rule.kind = ElementRule::Kind::kRelative;
  scan.rule.limit = most;
  scan.fails_as_a_whole = true;
  PlanEvidence(setup, {"mean_rel_error", "max_rel_error", "epsilon"}, plan);
  plan.leeway = {{.rtol = most}, *mean};
  plan.judge = [mean, most](const ScanPlan& scan, const Stats& stats, Rules& rules) {
    const Summary actual(stats.candidates[0]);
    rules.Nonfinite(scan, stats);
    Below("mean_rel_error", actual.mean_rel, *mean, rules);
    Below("max_rel_error", actual.max_rel, most, rules);
    rules.list().back().List(stats.mismatches.first, "relative");
    rules.CountMismatches(stats.mismatches.count);
  };
  return OkStatus();
}

}  // namespace

Standard MeanMaxRelativeStandard() {
  return {"mean_max_relative",
          "The mean and the largest relative error are both below a limit.",
          {{"mean_rel_error", CannTolerance(), "The mean of |d| / (|g| + epsilon) is below this."},
           {"max_rel_error", {{}, {}, "10 times mean_rel_error"}, "Its maximum is below this."},
           {"epsilon", {1e-7}, "Keeps a golden of 0 from dividing."},
           kEvidence,
           kEqualNan,
           kSameDtype},
          MakePlan};
}

}  // namespace precision
