// Each element under the kernel's own scale, and each scale against its block.

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>

#include "server/core/base/numbers.h"
#include "server/core/base/wording.h"
#include "server/core/engine/code_meter.h"
#include "server/core/standards/standard.h"
#include "server/core/tensor/block_map.h"
#include "server/core/tensor/rounding.h"

namespace precision {
namespace {

using Fault = ScaleStats::Fault;

// The floors that quantisers give their scales lie far below this.
constexpr double kHighestFloor = 0x1p-10;
constexpr double kStandardErrors = 5;

float Narrow(double value) {
  return static_cast<float>(std::min<double>(value, std::numeric_limits<float>::max()));
}

// Of the dtype that holds the scales, times the global one.
struct ScaleRange {
  explicit ScaleRange(const Quantisation& quantisation) {
    const Dtype& dtype = quantisation.scales != nullptr && quantisation.scales->fits_float()
                             ? *quantisation.scales
                             : DtypeNamed("float32");
    const Rounding rounding(dtype);
    const double global = std::abs(quantisation.global_scale);
    least = std::max(Narrow(rounding.Spacing(0) * global), std::numeric_limits<float>::min());
    // Some kernels stop an exponent-only scale at the least normal float32.
    bottom =
        Narrow(dtype.least_normal() * (dtype.grid.mantissa_bits == 0 && dtype.is_float() ? 2 : 1) *
               global * (1 + 0x1p-20));
    top = Narrow(rounding.largest() * global * (1 - 0x1p-20));
  }

  float least;
  float bottom;
  float top;
};

// A block may use little of its range if its scale is the least, and below some that fit.
bool HasFloor(const ScaleStats& stats, double min_scale) {
  return stats.floor <= min_scale ||
         (stats.floor <= stats.least_fitting && stats.floor < stats.greatest_fitting);
}

void ListBlocks(const ScanPlan& plan, const ScaleStats& stats, std::initializer_list<Fault> faults,
                Rule& rule) {
  std::vector<ScaleStats::Block> blocks;
  for (const Fault fault : faults)
    blocks.insert(blocks.end(), stats.faulty[fault].first.begin(), stats.faulty[fault].first.end());
  std::ranges::sort(blocks, {}, &ScaleStats::Block::index);
  blocks.resize(std::min<size_t>(blocks.size(), plan.max_samples));
  const Dims grid = BlockMap::GridOf(plan.shape, plan.quantisation->block);
  for (const auto& [index, scale, share] : blocks) {
    rule.AddPart(index, grid, std::isnan(share) ? Number() : share,
                 std::isnan(share)
                     ? fmt::format("the scale is {}, though its golden is finite", scale)
                     : fmt::format("under the scale {}, the golden takes {} of the codes' range",
                                   Brief(scale), Percent(share)));
  }
}

void JudgeScales(double min_scale, const ScanPlan& plan, ScaleStats stats, Rules& rules) {
  using enum ScaleStats::Fault;
  if (!HasFloor(stats, min_scale)) stats.DropFloor(plan.max_samples);
  const auto count = [&](Fault fault) { return stats.faulty[fault].count; };
  const int64_t scales = ElementCount(BlockMap::GridOf(plan.shape, plan.quantisation->block));
  Rule& rule = rules.AtMost("scales", count(kTooLarge) + count(kTooSmall) + count(kNotANumber), 0);
  if (rule.violated()) {
    rule.Explain(fmt::format(
        "of {}, {} {} so large that most codes go unused, and {} so small that values "
        "saturate{}; if they are calibrated, set dynamic=0",
        Counted(scales, "scale"), count(kTooLarge), Agreeing(count(kTooLarge), "are"),
        count(kTooSmall),
        count(kNotANumber) > 0 ? fmt::format(", and {} {} not finite", count(kNotANumber),
                                             Agreeing(count(kNotANumber), "are"))
                               : ""));
    return ListBlocks(plan, stats, {kTooLarge, kTooSmall, kNotANumber}, rule);
  }
  const int64_t floored = stats.floored[kTooLarge].count + stats.floored[kLarge].count;
  const bool high_floor = floored > 0 && stats.floor > std::max(kHighestFloor, min_scale);
  if (high_floor) stats.DropFloor(plan.max_samples);
  const int64_t large = count(kTooLarge) + count(kLarge);
  if (large + count(kSmall) == 0) return;
  rules.Warn("scales_loose",
             fmt::format("of {}, {} {} over a third of the codes' range unused, and {} {}. "
                         "If that is meant, set {}",
                         Counted(scales, "scale"), large, Agreeing(large, "leave"), count(kSmall),
                         count(kSmall) == 1 ? "clips its block" : "clip their blocks",
                         high_floor ? "min_scale or dynamic=0" : "max_code or dynamic=0"));
  ListBlocks(plan, stats, {kTooLarge, kLarge, kSmall}, rules.list().back());
}

void JudgeRounding(const kernels::Codes& codes, const kernels::RoundingSums& sums, Rules& rules) {
  if (sums.squares == 0) return;
  // A factor that was rounded moves every aim the same way, which is no bias of the rounding.
  const double error = std::sqrt(sums.squares) + codes.slack / 2 * sums.sizes / kStandardErrors;
  const bool upwards = std::abs(sums.upwards) >= std::abs(sums.outwards);
  const double lean = upwards ? sums.upwards : sums.outwards;
  rules.AtMost("rounding_bias", std::abs(lean) / error, kStandardErrors)
      .Explain(fmt::format("the codes lean {} by this many standard errors, which stochastic "
                           "rounding does not",
                           upwards ? (lean > 0 ? "upwards" : "downwards")
                                   : (lean > 0 ? "away from zero" : "towards zero")));
  // Rounding to nearest has half the squared error.
  if (sums.expected_squares > 100 && sums.squares < 0.6 * sums.expected_squares)
    rules.Evidence("rounded_to_nearest",
                   "the codes are nearer their goldens than stochastic rounding leaves them");
}

void Judge(double min_scale, const std::shared_ptr<const CodeStats>& measured, const ScanPlan& plan,
           const Stats& stats, Rules& rules) {
  JudgeElements(plan, stats, rules);
  if (measured->audit) JudgeScales(min_scale, plan, measured->audit->stats(), rules);
  if (plan.rule.codes.stochastic) JudgeRounding(plan.rule.codes, measured->rounding, rules);
  // A scale that is exempt can round everything to 0, or saturate it. Under scales that fit, the
  // loss is the scheme's.
  const auto exempts = [](const ScaleStats& scales) {
    return scales.at_ends + scales.floored[ScaleStats::kTooLarge].count > 0;
  };
  rules.SignalAsEvidence(plan, stats, measured->audit && exempts(measured->audit->stats()));
}

Status MakePlan(const Setup& setup, Plan& plan) {
  ScanPlan& scan = plan.scan;
  if (!scan.quantisation) return Invalid("the actual needs scales (--scales or --global-scale)");
  if (scan.dtypes[kGolden]->is_complex()) return Invalid("the golden is complex");
  const Quantisation& quantisation = *scan.quantisation;
  const Dtype& dtype = *quantisation.codes;
  if (dtype.is_float() && (dtype.bits > 16 || dtype.grid.mantissa_bits == 0)) {
    return Invalid(
        "{} elements are not codes; declare their dtype (--dtype), or use another standard",
        dtype.name);
  }
  Parameters& parameters = setup.parameters;
  const ScaleRange range(quantisation);
  const Rounding rounding(dtype);
  const double max_code = parameters.Find("max_code").value_or(INFINITY);
  if (max_code == 0) return Invalid("parameter max_code is 0, but must be positive");
  const float greatest = Narrow(std::min(rounding.largest(), max_code));
  const bool is_signed = dtype.kind == Dtype::Kind::kSigned;
  const float least = dtype.is_float() ? -greatest
                      : is_signed      ? -Narrow(std::min(rounding.largest() + 1, max_code))
                                       : 0;
  const ScaleLimits limits{
      .codes = {.grid = dtype.grid,
                .whole = dtype.is_integral(),
                .least = least,
                .greatest = greatest,
                .saturated = quantisation.has_zero_points ? least : std::max(least, -greatest),
                .slack = Narrow(parameters.Get("slack")),
                .atol = Narrow(parameters.Get("atol")),
                .least_scale = range.least,
                .stochastic = parameters.Switch("stochastic")},
      .has_zero_points = quantisation.has_zero_points,
      .dynamic = parameters.Switch("dynamic"),
      .free_float = quantisation.scales == nullptr || quantisation.scales->bits >= 16,
      .bottom = range.bottom,
      .top = range.top};
  ASSIGN_OR_RETURN(auto measured, MeasureCodes(scan, setup.shape, limits));
  plan.watches_small_values = false;
  scan.probe_zeros = false;
  PlanEvidence(setup, {"atol", "min_scale"}, plan);
  scan.fails_as_a_whole = true;
  // The margin is for a floor that was rounded to a narrow dtype.
  plan.judge =
      std::bind_front(Judge, parameters.Get("min_scale") * (1 + 0x1p-7), std::move(measured));
  return OkStatus();
}

}  // namespace

Standard QuantizedStandard() {
  return {
      "quantized",
      "Each code is its golden, rounded under the kernel's own scale, and each scale suits its "
      "block.",
      {{"slack",
        {0x1p-7},
        "How far the value that was rounded may be from the golden, as a share of it."},
       {"atol", {0}, "And by this much more."},
       {"dynamic",
        {1},
        "Whether the scales come from the data. Calibrated ones are not judged.",
        true,
        kFloor},
       {"max_code",
        {},
        "Where the kernel clamps, if that is below the dtype's largest value.",
        false,
        {.lower_loosens = true, .unset = Effect::Unset::kStrict}},
       {"min_scale", {0}, "The floor that the kernel gives its scales, where it cannot be seen."},
       {"stochastic", {0}, "Allow either neighbouring code, but no bias.", true},
       kEvidence,
       kEqualNan,
       kMaxMismatches,
       kMaxMismatchRatio},
      MakePlan};
}

}  // namespace precision
