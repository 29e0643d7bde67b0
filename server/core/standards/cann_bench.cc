// The verdict of the comparer in CANN's operator benchmark.

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <string_view>

#include "server/core/base/numbers.h"
#include "server/core/base/wording.h"
#include "server/core/engine/band_meter.h"
#include "server/core/standards/standard.h"

namespace precision {
namespace {

constexpr std::array<std::string_view, BandStats::kKinds> kBandRules = {
    "small_value_errors", "cancellation_errors", "normal_errors"};
constexpr std::array<std::string_view, BandStats::kKinds> kBandNames = {"small", "cancelled",
                                                                        "normal"};

struct Limits {
  double mean;
  BandLimits bands;
  double error_ratio;
  bool signal;
};

// Rules that pass an output if they all hold.
using Way = std::span<Rule* const>;

bool Holds(Way way) { return std::ranges::none_of(way, &Rule::violated); }

Number Used(Way way) {
  Number used;
  for (const Rule* const rule : way) used = std::max(used, rule->used);
  return used;
}

double Mean(const BandStats::RelativeErrors& errors) {
  return static_cast<double>(errors.sum / errors.count);
}

std::array<Rule*, 2> JudgeWhole(const Limits& limits, const BandStats::RelativeErrors& errors,
                                Rules& rules) {
  const auto below = [&](std::string_view name, double observed, double limit) {
    Rule& rule = rules.AtMost(name, errors.count > 0 ? Number(observed) : std::nullopt, limit);
    if (observed == limit) rule.finding.set_outcome(v1::Finding::OUTCOME_VIOLATED);
    return &rule.Explain("against the rounded golden, it must be below the limit");
  };
  return {below("mean_rel_error", Mean(errors), limits.mean),
          below("max_rel_error", errors.largest, limits.bands.relative)};
}

double AllowedErrors(const Limits& limits, int kind, int64_t baseline_errors) {
  const int64_t least = kind == BandStats::kNormal ? 0 : 1;
  return limits.error_ratio * static_cast<double>(std::max(baseline_errors, least));
}

Rule* JudgeBand(const Limits& limits, const ScanPlan& plan, const BandStats& found, int kind,
                Rules& rules) {
  const BandStats::Band& band = found.bands[kind];
  const bool small = kind == BandStats::kSmall;
  Rule& rule = rules.AtMost(kBandRules[kind], band.count > 0 ? Number(band.errors.count) : Number(),
                            AllowedErrors(limits, kind, band.baseline_errors));
  if (band.count == 0) return &rule;
  std::string note = fmt::format(
      "{} {}",
      CountedOf(band.errors.count, band.count, fmt::format("{} value", kBandNames[kind]),
                small ? "are off by more than" : "have a relative error over"),
      Brief(small ? limits.bands.small_error : limits.bands.relative));
  if (plan.candidates() == 2) note += fmt::format(", and {} in the baseline", band.baseline_errors);
  if (kind == BandStats::kNormal) {
    note += fmt::format(". Their mean relative error is {}, and their largest {}",
                        BriefError(Mean(found.normal)), BriefError(found.normal.largest));
    if (!rule.used) rule.used = found.normal.largest / limits.bands.relative;
  } else if (!rule.used && rule.violated()) {
    rule.used = INFINITY;
  }
  rule.finding.set_note(std::move(note));
  if (rule.violated()) rule.List(band.errors.first, small ? "absolute" : "relative");
  return &rule;
}

// Either way passes the output, and the one with more margin counts for tolerance_used.
void TakeEither(Way whole, Way bands) {
  const bool by_whole = Holds(whole);
  const bool by_bands = Holds(bands);
  const bool whole_counts = by_whole == by_bands ? Used(whole) <= Used(bands) : by_whole;
  for (Rule* const rule : whole_counts ? bands : whole) {
    rule->used.reset();
    if (by_whole) rule->Waive("the output passes on its mean and largest relative error");
    if (by_bands) rule->Waive("the output passes on its counts of errors");
  }
}

bool NeedsBaseline(const Limits& limits, const BandStats& found) {
  for (int kind = 0; kind < BandStats::kKinds; ++kind) {
    if (static_cast<double>(found.bands[kind].errors.count) > AllowedErrors(limits, kind, 0))
      return true;
  }
  return false;
}

// The counts forgive an error of any size, and a limit for 8 bits may exceed the value itself.
void JudgeWorstLost(const Limits& limits, const ScanPlan& plan, const Stats& stats,
                    const BandStats& found, Rules& rules) {
  const double size = Summary(stats.candidates[0]).golden_rms.value_or(0);
  const double error = found.worst_lost.error;
  if (error <= std::max(kernels::kNoGoodBits * size, limits.bands.small)) return;
  const bool firm = error > 2 * found.baseline_worst_lost;
  rules.Evidence(
      "element_lost",
      fmt::format("an element is off by {}, which is half its own value or more, while "
                  "the golden's root mean square is {}{}",
                  Brief(error), Brief(size), firm ? "" : ". The baseline has such an element too"),
      firm);
  if (plan.max_samples > 0) rules.list().back().List({found.worst_lost}, "absolute");
}

void Judge(const Limits& limits, const BandStats& found, const ScanPlan& plan, const Stats& stats,
           Rules& rules) {
  if (found.unmatched.count > 0) {
    rules.None("nonfinite", found.unmatched)
        .Explain("the output and the rounded golden differ in a NaN, or in an infinity's sign");
  } else {
    rules.Guard(rules.Nonfinite(plan, stats));
  }
  const std::array whole = JudgeWhole(limits, found.all, rules);
  std::array<Rule*, BandStats::kKinds> bands;
  for (int kind = 0; kind < BandStats::kKinds; ++kind)
    bands[kind] = JudgeBand(limits, plan, found, kind, rules);
  const bool by_baseline = !Holds(whole) && Holds(bands) && NeedsBaseline(limits, found);
  TakeEither(whole, bands);
  rules.CountMismatches(stats.mismatches.count);
  if (by_baseline) rules.SoundBaseline(stats);
  rules.Signal(plan, stats, limits.signal);
  if (!rules.violated()) JudgeWorstLost(limits, plan, stats, found, rules);
  if (by_baseline && !rules.violated())
    rules.PassedByBaseline(plan, stats, RelativeRmse(plan, stats.candidates[0]).value_or(0));
}

Status MakePlan(const Setup& setup, Plan& plan) {
  Parameters& parameters = setup.parameters;
  ScanPlan& scan = plan.scan;
  for (const Dtype* const dtype : scan.dtypes) {
    if (dtype != nullptr && dtype->is_complex())
      return Invalid("it has no rule for {}; use the standard roundoff", dtype->name);
  }
  const double threshold = parameters.Get("threshold");
  if (setup.dtype.is_integral()) {
    scan.rule.bound = {.atol = threshold};
    plan.judge = JudgeElements;
    return OkStatus();
  }
  if (!HasBands(setup.dtype))
    return Invalid("it has no rule for {}; use the standard roundoff", setup.dtype.name);
  if (threshold == 0)
    return Invalid("a threshold of 0 asks for equal floats; use the standard exact, or ulp");
  const Limits limits{.mean = threshold,
                      .bands = {.small = parameters.Get("small_value"),
                                .cancelled = parameters.Get("cancellation"),
                                .small_error = parameters.Get("small_value_error"),
                                .relative = 10 * threshold},
                      .error_ratio = parameters.Get("error_ratio"),
                      .signal = parameters.Switch(kSignal.name)};
  PlanEvidence(setup,
               {"threshold", "small_value", "small_value_error", "cancellation", "error_ratio"},
               plan);
  scan.epsilon = 1e-7;
  scan.accepts_overflow = true;
  scan.fails_as_a_whole = true;
  // The meter decides. This bound and budget tell the warnings roughly what it lets through.
  scan.rule.bound = {limits.bands.small_error, limits.bands.relative, true};
  scan.rule.budget = 2;
  plan.leeway = {scan.rule.bound};
  plan.zeros_meet_other_rules = [limits](const ZeroProbe& zeros, int64_t /*count*/) {
    return zeros.mismatches == 0 || (zeros.max_abs < limits.bands.cancelled &&
                                     static_cast<double>(zeros.mismatches) <= limits.error_ratio);
  };
  plan.judge = [limits, found = MeasureBands(scan, limits.bands)](
                   const ScanPlan& scan, const Stats& stats, Rules& rules) {
    Judge(limits, *found, scan, stats, rules);
  };
  return OkStatus();
}

// Any other float has the value of float32.
Default ByDtype(double float16, double bfloat16, double float32, double e4m3fn, double e5m2) {
  return {float32,
          {{"float16", float16},
           {"bfloat16", bfloat16},
           {"float8_e4m3fn", e4m3fn},
           {"float8_e5m2", e5m2}}};
}

}  // namespace

Standard CannBenchStandard() {
  Default threshold = ByDtype(0x1p-10, 0x1p-7, 0x1p-13, 0x1p-3, 0x1p-2);
  threshold.by_dtype.emplace_back("integers", 0);
  return {
      "cann_bench",
      "Relative errors against the rounded golden, or else counts of errors beside a baseline's.",
      {{"threshold", threshold,
        "Limits the mean relative error, and ten times it each element's. For integers, |d|."},
       {"small_value", ByDtype(0x1p-11, 0x1p-8, 0x1p-14, 0x1p-4, 0x1p-3),
        "Below this, a golden value is small."},
       {"small_value_error", ByDtype(0x1p-16, 0x1p-16, 0x1p-30, 0x1p-6, 0x1p-5),
        "A small value is in error if it is off by more than this."},
       {"cancellation", ByDtype(0x1p-5, 0x1p-3, 0x1p-8, 0x1p-1, 1),
        "Any other value is cancelled if the golden and the output are both below this."},
       {"error_ratio", {2}, "Each count of errors, over the baseline's."},
       WithDefault(kSignal, {1}),
       kEvidence,
       WithDefault(kEqualNan, {1}),
       kSameDtype,
       kLegacy},
      MakePlan,
      true};
}

}  // namespace precision
