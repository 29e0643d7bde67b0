#include <cmath>

#include "server/standards/standard.h"

namespace precision {
namespace {

struct Thresholds {
  std::string_view dtype;
  Number small_value;
  Number abs_error;
  Number error;
  std::vector<double> edges;
};

const std::vector<Thresholds>& ThresholdTable() {
  static const auto* const kTable = new std::vector<Thresholds>{
      {"float16", 0x1p-10, 1e-16, 0x1p-11, {0, 0.001, 0.002, 0.005, 0.01}},
      {"bfloat16", 0x1p-10, 1e-16, 0x1p-8, {0, 0.004, 0.008}},
      {"float32", 0x1p-20, 0x1p-30, 0x1p-14, {0, 1e-6, 1e-5, 1e-4, 5e-4}},
  };
  return *kTable;
}

// Per level: the limit of max_re_cv, and that of avg_re_cv and rmse_cv.
constexpr std::array<std::array<double, 2>, 3> kLevels = {{{10, 2}, {5, 1.5}, {2, 1.2}}};
constexpr int64_t kCountForBalance = 1'000'000;

struct Limits {
  double floor;
  double max_re;
  double avg_re;
  double rmse;
  double small_error_ratio;
  double balance;
};

void Judge(const Limits& limits, const ScanPlan& plan, const Stats& stats, Rules& rules) {
  const Summary actual(stats.devices[0]);
  const Summary baseline(stats.devices[1]);
  const auto compare = [&](std::string_view rule, Number Summary::*statistic, double limit,
                           std::string_view what) -> Rule& {
    const Number ours = actual.*statistic;
    const Number theirs = baseline.*statistic;
    if (!ours || !theirs) return rules.AtMost(rule, std::nullopt, limit);
    const double ratio =
        *ours == 0 ? 0 : std::abs(*ours) / std::max(std::abs(*theirs), limits.floor);
    return rules.AtMost(rule, ratio, limit)
        .Explain(fmt::format("{} is {:.4g}, and the baseline's is {:.4g}", what, *ours, *theirs));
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
  if (stats.devices[0].count < kCountForBalance) {
    balance.Waive("it decides only from 1,000,000 finite elements on");
  }
  rules.SoundBaseline(stats);
}

Status MakePlan(const Setup& setup, Plan& plan) {
  if (plan.scan.devices() == 1) return Invalid("a baseline is needed, and there is none");
  Parameters& parameters = setup.parameters;
  const Thresholds none{.edges = ThresholdTable()[0].edges};
  const Thresholds* const row = setup.Row(ThresholdTable());
  const Thresholds& defaults = row != nullptr ? *row : none;
  const Number small_value = parameters.Find("small_value_thd", defaults.small_value);
  const Number abs_error = parameters.Find("abs_err_thd", defaults.abs_error);
  const Number floor = parameters.Find("err_thd", defaults.error);
  if (!small_value || !abs_error || !floor) {
    return Invalid(
        "there are defaults for float16, bfloat16 and float32; for {}, set small_value_thd, "
        "abs_err_thd and err_thd, or judge it as one of those",
        setup.dtype.name);
  }
  const double level = parameters.Get("level", 0);
  if (level != 0 && level != 1 && level != 2) {
    return Invalid("parameter level is {}, but must be 0, 1 or 2", level);
  }
  const auto [largest, average] = kLevels[static_cast<size_t>(level)];
  plan.scan.rule.decides = false;
  plan.scan.nonfinite = NonfiniteRule::kThreeWay;
  plan.scan.small_values = {*small_value, *abs_error, defaults.edges};
  plan.judge =
      std::bind_front(Judge, Limits{.floor = *floor,
                                    .max_re = parameters.Get("max_re_cv", largest),
                                    .avg_re = parameters.Get("avg_re_cv", average),
                                    .rmse = parameters.Get("rmse_cv", average),
                                    .small_error_ratio = parameters.Get("small_err_ratio_cv", 2),
                                    .balance = parameters.Get("eb_cv", 2)});
  return OkStatus();
}

}  // namespace

Standard DoubleBenchmarkStandard() {
  return {"double_benchmark",
          "The output's errors are within a factor of a trusted device's.",
          {{"level", "0", "0, 1 or 2 sets the next three to 10/2/2, 5/1.5/1.5 or 2/1.2/1.2."},
           {"max_re_cv", "10", "The largest relative error, over the baseline's."},
           {"avg_re_cv", "2", "The mean relative error, over the baseline's."},
           {"rmse_cv", "2", "The RMSE, over the baseline's."},
           {"small_err_ratio_cv", "2", "The share of small values in error, over the baseline's."},
           {"eb_cv", "2", "The error balance, over the baseline's."},
           {"small_value_thd", "float16 and bfloat16 2^-10, float32 2^-20",
            "Below this, a golden value is small."},
           {"abs_err_thd", "float16 and bfloat16 1e-16, float32 2^-30",
            "Above this, a small value is in error."},
           {"err_thd", "float16 2^-11, bfloat16 2^-8, float32 2^-14",
            "The least that the baseline's side of a ratio counts for."},
           kSameDtype,
           kLegacy},
          MakePlan};
}

}  // namespace precision
