// Each element under the kernel's own scale, and each scale against its block.

#include <algorithm>
#include <limits>

#include "server/core/base/numbers.h"
#include "server/core/standards/standard.h"
#include "server/core/tensor/block_map.h"
#include "server/core/tensor/rounding.h"

namespace precision {
namespace {

// The rules for choosing a scale that are in use put a block's peak between these shares of the
// largest code.
constexpr double kLeastPeak = 1.0 / 4;
constexpr double kMostPeak = 4.0 / 3;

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

void JudgeScales(const ScanPlan& plan, const ScaleStats& stats, Rules& rules) {
  Rule& rule = rules.AtMost("scales", stats.too_large + stats.too_small, 0);
  if (!rule.violated()) return;
  const Dims grid = BlockMap::GridOf(plan.shape, plan.quantisation->block);
  const double largest = plan.rule.codes.greatest;
  rule.Explain(fmt::format(
      "of {} scales, {} are so large that most codes go unused, and {} so small that values "
      "saturate; if they are calibrated, set dynamic=0",
      ElementCount(grid), stats.too_large, stats.too_small));
  for (const auto& [index, scale, peak] : stats.first) {
    rule.AddPart(index, grid, peak / largest,
                 fmt::format("the scale {} takes the golden to {}, and the largest code is {}",
                             Brief(scale), Brief(peak), Brief(largest)));
  }
}

void Judge(const ScanPlan& plan, const Stats& stats, Rules& rules) {
  JudgeElements(plan, stats, rules);
  if (plan.scale_limits) JudgeScales(plan, stats.scales, rules);
  // A scale that is exempt can round everything to 0, or saturate it.
  rules.Signal(plan, stats, false);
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
  const float greatest = Narrow(Rounding(dtype).largest());
  const float least = dtype.is_float()                     ? -greatest
                      : dtype.kind == Dtype::Kind::kSigned ? -greatest - 1
                                                           : 0;
  scan.rule.kind = ElementRule::Kind::kCodes;
  scan.rule.codes = {.grid = dtype.grid,
                     .whole = dtype.is_integral(),
                     .least = least,
                     .greatest = greatest,
                     .saturated = quantisation.has_zero_points ? least : std::max(least, -greatest),
                     .slack = Narrow(parameters.Get("slack")),
                     .atol = Narrow(parameters.Get("atol")),
                     .least_scale = range.least};
  if (!quantisation.has_zero_points && parameters.Switch("dynamic")) {
    const double room = 1 + scan.rule.codes.slack;
    scan.scale_limits = {Narrow(kLeastPeak * greatest / room),
                         Narrow(kMostPeak * std::max(greatest, -least) * room), range.bottom,
                         range.top};
  }
  scan.probe_zeros = false;
  scan.fails_as_a_whole = true;
  plan.judge = Judge;
  return OkStatus();
}

}  // namespace

Standard QuantizedStandard() {
  return {"quantized",
          "Each code is its golden, rounded under the kernel's own scale, and each scale suits its "
          "block.",
          {{"slack",
            {0x1p-7},
            "How far the value that was rounded may be from the golden, as a share of it."},
           {"atol", {0}, "And by this much more."},
           {"dynamic",
            {1, {}, "0 with zero points"},
            "Whether the scales come from the data. Calibrated ones are not judged.",
            true},
           kEqualNan,
           kMaxMismatches,
           kMaxMismatchRatio},
          MakePlan};
}

}  // namespace precision
