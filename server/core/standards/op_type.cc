#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/core/base/wording.h"
#include "server/core/standards/kolmogorov.h"
#include "server/core/standards/standard.h"

namespace precision {
namespace {

// Each for float16, bfloat16 and float32.
using PerDtype = std::array<double, 3>;
constexpr std::array<std::string_view, 3> kDtypes = {"float16", "bfloat16", "float32"};
constexpr double kLongAccumulation = 2048;

struct OpType {
  std::string_view name;
  PerDtype limit = {};
  bool balanced = false;
  bool follows_rtol = false;
};

// The script uses 522, its shorthand for the ratio limits 5, 2 and 2, as a tolerance.
constexpr double kCvFusionLimit = 522;

constexpr OpType kOpTypes[] = {
    {"na"},
    {"move"},
    {"rand"},
    {"cast"},
    {"compute_integer"},
    {"compute_quant", {}, true, true},
    {"compute_float", {}, true, true},
    {"compute_float_high_precision", {0x1p-11, 0x1p-8, 0x1p-14}, true},
    {"vector_fusion", {0x1p-9, 0x1p-8, 0x1p-12}, true},
    {"cv_fusion", {kCvFusionLimit, kCvFusionLimit, kCvFusionLimit}, true},
};

struct Limits {
  std::string_view op_type;
  Number balance;
  bool signal = false;
  double mare_ratio = 0;
  double mere_ratio = 0;
  double rmse_ratio = 0;
};

using Side = std::vector<Rule*>;

bool Holds(const Side& side) { return std::ranges::none_of(side, &Rule::violated); }

// A side with no positive limit has no margin to offer.
double Used(const Side& side) {
  Number used;
  for (const Rule* const rule : side) used = std::max(used, rule->used);
  return used.value_or(INFINITY);
}

std::string RatioNote(std::string_view what, Number actual, Number baseline) {
  return fmt::format("{} is {:.4g}, and the baseline's is {:.4g}", what, actual.value_or(0),
                     baseline.value_or(0));
}

Number Ratio(Number actual, Number baseline) {
  if (!actual || !baseline) return std::nullopt;
  return *actual == 0 && *baseline == 0 ? 1 : *actual / *baseline;
}

// Either side passes the output, and the one with more margin counts for tolerance_used.
void TakeEither(const Side& elements, const Side& ratios, Rule& sound) {
  const bool rescues = Holds(ratios) && !sound.violated();
  const bool ratios_count = !sound.violated() && Used(ratios) < Used(elements);
  const bool passes_alone = Holds(elements);
  for (Rule* const rule : ratios_count ? elements : ratios) rule->used.reset();
  if (passes_alone) {
    for (Rule* const rule : ratios) {
      if (rule->violated()) rule->Waive("the output passes without the baseline");
    }
    sound.Waive("the output passes without the baseline");
  } else if (rescues) {
    for (Rule* const rule : elements)
      rule->Waive("the output passes on its ratios to the baseline");
  }
}

void Judge(const Limits& limits, const ScanPlan& plan, const Stats& stats, Rules& rules) {
  const Summary actual(stats.candidates[0]);
  rules.Guard(rules.Nonfinite(plan, stats));
  Side elements = {&rules.Mismatches(plan, stats)};
  if (limits.balance) {
    const Number size = actual.balance ? Number(std::abs(*actual.balance)) : std::nullopt;
    elements.push_back(&rules.AtMost("error_balance", size, *limits.balance)
                            .Explain(actual.balance > 0 ? "the output is too high on average"
                                                        : "the output is too low on average"));
  }
  if (plan.candidates() == 1) return rules.Signal(plan, stats, limits.signal);

  const Summary baseline(stats.candidates[1]);
  const Side ratios = {
      &rules.AtMost("mare_ratio", Ratio(actual.max_rel, baseline.max_rel), limits.mare_ratio)
           .Explain(RatioNote("the largest relative error", actual.max_rel, baseline.max_rel)),
      &rules.AtMost("mere_ratio", Ratio(actual.mean_rel, baseline.mean_rel), limits.mere_ratio)
           .Explain(RatioNote("the mean relative error", actual.mean_rel, baseline.mean_rel)),
      &rules.AtMost("rmse_ratio", Ratio(actual.rmse, baseline.rmse), limits.rmse_ratio)
           .Explain(RatioNote("the RMSE", actual.rmse, baseline.rmse))};
  Rule& sound = rules.SoundBaseline(stats);
  const bool ratios_judge = limits.op_type == "compute_float" || limits.op_type == "cv_fusion";
  // A baseline that has lost the signal itself vouches for nothing, however small the golden is.
  const bool vouched =
      ratios_judge && Holds(ratios) && baseline.rmse && *baseline.rmse < *baseline.golden_rms / 2;
  rules.Signal(plan, stats, limits.signal && !vouched);
  if (ratios_judge && Holds(ratios) && (limits.op_type == "cv_fusion" || !Holds(elements)))
    rules.PassedByBaseline(plan, stats, ErrorBeyondRounding(plan, stats));
  if (limits.op_type == "compute_float") {
    TakeEither(elements, ratios, sound);
  } else if (limits.op_type == "cv_fusion") {
    for (Rule* const rule : ratios) rules.Guard(*rule);
  } else {
    for (Rule* const rule : ratios) rule->Waive("this op type does not judge by the baseline");
    sound.Waive("this op type does not judge by the baseline");
  }
}

void JudgeRandom(double alpha, const DistributionStats& stats, Rules& rules) {
  const auto [actual_count, golden_count] = stats.counts;
  Rule& nonfinite =
      rules.Require("nonfinite", stats.nonfinite_counts[0] == 0 || stats.nonfinite_counts[1] > 0);
  rules.Guard(nonfinite.Explain(fmt::format("{} NaN or infinite, and none in the golden",
                                            Counted(stats.nonfinite_counts[0], "element", "are"))));
  if (actual_count == 0 || golden_count == 0) return;
  const double p = TwoSamplePValue(stats.ks_numerator, actual_count, golden_count);
  Rule& rule = rules.Require("ks_p_value", p > alpha);
  rule.finding.set_observed(p);
  rule.finding.set_limit(alpha);
  rule.finding.set_note(fmt::format(
      "the Kolmogorov-Smirnov statistic is {:.6g} for {} against {}; p must exceed alpha",
      static_cast<double>(static_cast<Wide>(stats.ks_numerator) / actual_count / golden_count),
      Counted(actual_count, "element"), golden_count));
  constexpr int64_t kEnough = 1000;
  if (p > alpha && std::max(actual_count, golden_count) < kEnough &&
      TwoSamplePValue(actual_count * golden_count / 2, actual_count, golden_count) > alpha) {
    rules.Warn("few_samples",
               "with so few values, distributions that differ in half their mass would pass");
  }
}

kernels::Bound<double> ElementBound(const Setup& setup, const OpType& op_type,
                                    std::optional<size_t> column) {
  Parameters& parameters = setup.parameters;
  if (op_type.name == "compute_quant" && setup.dtype.name == "int8")
    return {.atol = parameters.Get("t", 1)};
  double t = op_type.name == "cv_fusion" ? kCvFusionLimit : column ? op_type.limit[*column] : 0;
  // t is left out unless given, or a request sent back with another rtol would not heed it.
  if (op_type.follows_rtol && column && !parameters.Given("t")) {
    const double factor = parameters.Get("k") >= kLongAccumulation ? 2 : 1;
    t = parameters.Get("rtol", factor * parameters.Preset("rtol").value_or(0));
  } else {
    t = parameters.Get("t", t);
  }
  return {.atol = t, .rtol = t, .either = true};
}

Status MakePlan(const Setup& setup, Plan& plan) {
  Parameters& parameters = setup.parameters;
  const OpType& op_type = *std::ranges::find(kOpTypes, setup.op_type, &OpType::name);
  if (op_type.name == "rand") {
    if (plan.scan.dtypes[kActual]->is_complex() || plan.scan.dtypes[kGolden]->is_complex()) {
      return Invalid("op type rand needs values that can be ordered, and complex ones cannot");
    }
    plan.shapes = Plan::Shapes::kAny;
    plan.judge = Plan::DistributionJudge(std::bind_front(JudgeRandom, parameters.Get("alpha")));
    return OkStatus();
  }
  const bool cv_fusion = op_type.name == "cv_fusion";
  const bool needs_baseline = cv_fusion && !parameters.Switch("legacy");
  if (needs_baseline && plan.scan.candidates() == 1) {
    return Invalid("op type cv_fusion needs a baseline, or legacy=1 for the script's loose bound");
  }
  std::optional<size_t> column;
  for (size_t i = 0; i < kDtypes.size(); ++i) {
    if (kDtypes[i] == setup.dtype.name) column = i;
  }
  Limits limits{
      .op_type = op_type.name,
      .balance = parameters.Find(
          "error_balance", op_type.balanced ? parameters.Preset("error_balance") : std::nullopt),
      .signal = !plan.scan.dtypes[kGolden]->is_integral() && parameters.Switch(kSignal.name)};
  if (plan.scan.candidates() == 2) {
    limits.mare_ratio =
        parameters.Get("mare_ratio", cv_fusion ? 5 : *parameters.Preset("mare_ratio"));
    limits.mere_ratio = parameters.Get("mere_ratio");
    limits.rmse_ratio = parameters.Get("rmse_ratio");
  }
  parameters.StateIfDefault("k");
  plan.scan.rule.bound = ElementBound(setup, op_type, column);
  PlanRounded(setup, parameters.Given("t"), plan);
  PlanEvidence(setup, {"t", "rtol"}, plan);
  plan.scan.nonfinite = NonfiniteRule::kZero;
  plan.scan.probe_balance = limits.balance.has_value();
  plan.scan.epsilon = 1e-7;
  plan.scan.fails_as_a_whole = true;
  plan.scan.probe_zeros = !needs_baseline;
  if (needs_baseline) plan.leeway = {.elements = {}, .over_baseline = limits.rmse_ratio};
  plan.judge = std::bind_front(Judge, limits);
  plan.zeros_meet_other_rules = [balance = limits.balance](const ZeroProbe& zeros, int64_t count) {
    return !balance || std::abs(zeros.sum_balance / count) <= *balance;
  };
  return OkStatus();
}

}  // namespace

std::vector<std::string> OpTypeNames() {
  std::vector<std::string> names;
  for (const OpType& op_type : kOpTypes) names.emplace_back(op_type.name);
  return names;
}

Standard OpTypeStandard() {
  return {
      "op_type",
      "Limits chosen by the kind of operator, with ratios to a baseline if there is one.",
      {{"k", {0}, "The number of accumulations; from 2048 on, rtol doubles."},
       {"rtol", ByFloat(0x1p-8, 0x1p-7, 0x1p-11),
        "The element limit of compute_float and compute_quant."},
       {"t",
        {.unless = "by op type and dtype"},
        "The element limit of any op type, in place of its own."},
       {"error_balance", ByFloat(0x1p-10, 0x1p-7, 0x1p-14),
        "The limit on the size of the mean of d / max(1, |g|)."},
       {"mare_ratio", {10, {}, "cv_fusion 5"}, "The largest relative error, over the baseline's."},
       {"mere_ratio", {2}, "The mean relative error, over the baseline's."},
       {"rmse_ratio", {2}, "The RMSE, over the baseline's."},
       {"alpha",
        {0.01},
        "For rand: what the Kolmogorov-Smirnov p-value must exceed.",
        false,
        kFloor},
       WithDefault(kSignal, {1}),
       kEvidence,
       kAcceptRounded,
       kMaxMismatches,
       kMaxMismatchRatio,
       kSameDtype,
       kLegacy},
      MakePlan,
      true};
}

}  // namespace precision
