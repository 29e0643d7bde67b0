#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <string_view>
#include <vector>

#include "server/core/base/numbers.h"
#include "server/core/standards/standard.h"

namespace precision {
namespace {

std::vector<double> HistogramEdges(const Dtype& dtype) {
  if (dtype.name == "bfloat16") return {0, 0.004, 0.008};
  if (dtype.name == "float32") return {0, 1e-6, 1e-5, 1e-4, 5e-4};
  return {0, 0.001, 0.002, 0.005, 0.01};
}

// Per level: the limit of max_re_cv, and that of avg_re_cv and rmse_cv.
constexpr std::array<std::array<double, 2>, 3> kLevels = {{{10, 2}, {5, 1.5}, {2, 1.2}}};
constexpr int64_t kCountForBalance = 1'000'000;

struct Limits {
  double floor;
  double max_re;
  double avg_re;
  double rmse;
  double scaled_rmse;
  double small_error_ratio;
  double balance;
};

// Small values in error count alike whatever their size, so only the RMSE tells zeros from them.
void WarnIfZerosPass(const Limits& limits, const ScanPlan& plan, const Stats& stats, Rules& rules) {
  const Summary baseline(stats.candidates[1]);
  const double size = baseline.golden_rms.value_or(0);
  if (size == 0 || IsReal(plan, size) || stats.candidates[1].rel_count > 0) return;
  const double share = size > plan.small_values->max_error ? 1 : 0;
  if (size <= limits.rmse * std::max(*baseline.rmse, limits.floor) &&
      share <= limits.small_error_ratio * std::max(*baseline.small_error_ratio, limits.floor)) {
    rules.Warn("zeros_would_pass",
               fmt::format("an output of all zeros would pass: the golden's root mean square is "
                           "{}. Scale the inputs up, or use the standard roundoff",
                           Brief(size)));
  }
}

void Judge(const Limits& limits, const ScanPlan& plan, const Stats& stats, Rules& rules) {
  const Summary actual(stats.candidates[0]);
  const Summary baseline(stats.candidates[1]);
  double floor = limits.floor;
  const auto compare = [&](std::string_view rule, Number Summary::*statistic, double limit,
                           std::string_view what) -> Rule& {
    const Number ours = actual.*statistic;
    const Number theirs = baseline.*statistic;
    if (!ours || !theirs) return rules.AtMost(rule, std::nullopt, limit);
    const double ratio = *ours == 0 ? 0 : std::abs(*ours) / std::max(std::abs(*theirs), floor);
    return rules.AtMost(rule, ratio, limit)
        .Explain(fmt::format("{} is {:.4g}, and the baseline's is {:.4g}{}", what, *ours, *theirs,
                             std::abs(*theirs) < floor
                                 ? fmt::format(", which counts as the floor {:.4g}", floor)
                                 : ""));
  };
  rules.Nonfinite(plan, stats);
  rules.Guard(rules.None("nonfinite_unjudged", stats.nonfinite_unjudged)
                  .Explain("where the golden or the baseline is NaN, the output equals neither"));
  compare("max_re_cv", &Summary::max_rel, limits.max_re, "the largest relative error");
  compare("avg_re_cv", &Summary::mean_rel, limits.avg_re, "the mean relative error");
  compare("rmse_cv", &Summary::rmse, limits.rmse, "the RMSE");
  compare("small_err_ratio_cv", &Summary::small_error_ratio, limits.small_error_ratio,
          "the share of small values in error");
  Rule& balance = compare("eb_cv", &Summary::balance, limits.balance, "the error balance");
  if (stats.candidates[0].count < kCountForBalance) {
    balance.Waive("it decides only from 1,000,000 finite elements on");
  }
  rules.SoundBaseline(stats);
  if (const double size = actual.golden_rms.value_or(0); IsReal(plan, size)) {
    floor *= std::min(1.0, size);
    Rule& scaled = compare("scaled_rmse_cv", &Summary::rmse, limits.scaled_rmse, "the RMSE");
    rules.Guard(
        scaled.Explain(fmt::format("{}. The golden's root mean square is {}; if such values are "
                                   "negligible, raise scaled_rmse_cv or set legacy=1",
                                   scaled.finding.note(), Brief(size))));
  }
  WarnIfZerosPass(limits, plan, stats, rules);
  if (!rules.violated() && actual.rmse > limits.rmse * floor)
    rules.PassedByBaseline(plan, stats, ErrorBeyondRounding(plan, stats));
}

Status MakePlan(const Setup& setup, Plan& plan) {
  if (plan.scan.candidates() == 1) return Invalid("a baseline is needed, and there is none");
  Parameters& parameters = setup.parameters;
  const Number small_value = parameters.Find("small_value_thd");
  const Number abs_error = parameters.Find("abs_err_thd");
  const Number floor = parameters.Find("err_thd");
  if (!small_value || !abs_error || !floor) {
    return Invalid(
        "there are defaults for float16, bfloat16 and float32; for {}, set small_value_thd, "
        "abs_err_thd and err_thd, or judge it as one of those",
        setup.dtype.name);
  }
  const double level = parameters.Get("level");
  if (level != 0 && level != 1 && level != 2) {
    return Invalid("parameter level is {}, but must be 0, 1 or 2", level);
  }
  const auto [largest, average] = kLevels[static_cast<size_t>(level)];
  plan.scan.rule.decides = false;
  PlanEvidence(
      setup, {"small_value_thd", "abs_err_thd", "err_thd", "small_err_ratio_cv", "scaled_rmse_cv"},
      plan);
  plan.scan.nonfinite = NonfiniteRule::kThreeWay;
  plan.scan.small_values = {*small_value, *abs_error, HistogramEdges(setup.dtype)};
  const double rmse = parameters.Get("rmse_cv", average);
  plan.leeway = {.elements = {}, .over_baseline = std::min(rmse, average)};
  plan.judge =
      std::bind_front(Judge, Limits{.floor = *floor,
                                    .max_re = parameters.Get("max_re_cv", largest),
                                    .avg_re = parameters.Get("avg_re_cv", average),
                                    .rmse = rmse,
                                    .scaled_rmse = parameters.Get("scaled_rmse_cv", rmse),
                                    .small_error_ratio = parameters.Get("small_err_ratio_cv"),
                                    .balance = parameters.Get("eb_cv")});
  return OkStatus();
}

}  // namespace

Standard DoubleBenchmarkStandard() {
  const auto by_level = [](size_t column) { return Default{kLevels[0][column], {}, "by level"}; };
  return {
      "double_benchmark",
      "The output's errors are within a factor of a trusted device's.",
      {{"level",
        {0},
        "0, 1 or 2 sets the next three to 10/2/2, 5/1.5/1.5 or 2/1.2/1.2.",
        false,
        kFloor},
       {"max_re_cv", by_level(0), "The largest relative error, over the baseline's."},
       {"avg_re_cv", by_level(1), "The mean relative error, over the baseline's."},
       {"rmse_cv", by_level(1), "The RMSE, over the baseline's."},
       {"scaled_rmse_cv",
        {.unless = "rmse_cv"},
        "The same, with a floor that shrinks with a small golden.",
        false,
        {.later_guard = true}},
       {"small_err_ratio_cv", {2}, "The share of small values in error, over the baseline's."},
       {"eb_cv", {2}, "The error balance, over the baseline's."},
       {"small_value_thd", ByFloat(0x1p-10, 0x1p-10, 0x1p-20),
        "Below this, a golden value is small."},
       {"abs_err_thd", ByFloat(1e-16, 1e-16, 0x1p-30), "Above this, a small value is in error."},
       {"err_thd", ByFloat(0x1p-11, 0x1p-8, 0x1p-14),
        "The least that the baseline's side of a ratio counts for."},
       kEvidence,
       kSameDtype,
       kLegacy},
      MakePlan,
      true};
}

}  // namespace precision
