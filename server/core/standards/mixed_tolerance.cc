#include <algorithm>
#include <complex>

#include "server/core/engine/cap_meter.h"
#include "server/core/standards/standard.h"
#include "server/core/tensor/rounding.h"

namespace precision {
namespace {

double CapAt(const ErrorCap& cap, const Dtype& dtype, double golden) {
  const Rounding rounding(dtype);
  // A golden that rounds up to a power of two has the wider steps above it.
  const double step = rounding.Spacing(golden + rounding.Spacing(golden) / 2);
  return std::max(cap.absolute, cap.steps * step);
}

// It reports the element that is nearest its own cap.
void JudgeCap(const ScanPlan& plan, const NearestCap& found, Rules& rules) {
  const Element& nearest = found.element;
  const auto value = [&](int operand) {
    const Dtype& dtype = *plan.dtypes[operand];
    const uint8_t* const bytes = nearest.bytes[operand].data();
    return std::complex(dtype.Real(bytes), dtype.Imaginary(bytes));
  };
  const auto error = static_cast<double>(std::abs(value(kActual) - value(kGolden)));
  const double cap = CapAt(found.cap, *plan.judged, static_cast<double>(std::abs(value(kGolden))));
  Rule& rule = rules.AtMost("max_abs_error", nearest.found() ? Number(error) : std::nullopt, cap);
  if (rule.Explain("no element may be this far off, however few are").violated())
    rule.List({nearest}, "times the limit");
}

Status MakePlan(const Setup& setup, Plan& plan) {
  Parameters& parameters = setup.parameters;
  const Number absolute = parameters.Find("cap");
  if (!parameters.Find("rtol") || !parameters.Find("atol") || !absolute) {
    return Invalid("there are no defaults for {}; set rtol, atol and cap", setup.dtype.name);
  }
  const ErrorCap cap{*absolute, parameters.Get("cap_ulp")};
  PlanAllclose(setup, plan);
  plan.scan.accepts_overflow = !setup.dtype.is_integral();
  plan.judge = [allclose = std::get<Plan::ElementJudge>(plan.judge),
                nearest = MeasureCap(plan.scan, cap)](const ScanPlan& scan, const Stats& stats,
                                                      Rules& rules) {
    allclose(scan, stats, rules);
    JudgeCap(scan, *nearest, rules);
  };
  plan.zeros_meet_other_rules = [cap, &dtype = setup.dtype](const ZeroProbe& zeros,
                                                            int64_t /*count*/) {
    return zeros.max_abs <= CapAt(cap, dtype, zeros.max_abs);
  };
  return OkStatus();
}

}  // namespace

Default CannTolerance() {
  Default tolerance = ByFloat(0x1p-10, 0x1p-7, 0x1p-13);
  tolerance.by_dtype.insert(tolerance.by_dtype.end(),
                            {{"float8_e4m3fn", 0x1p-3}, {"float8_e5m2", 0x1p-2}});
  return tolerance;
}

Standard MixedToleranceStandard() {
  Default cap = ByFloat(0.1, 0.1, 0.01);
  cap.by_dtype.insert(cap.by_dtype.end(), {{"float8_e4m3fn", 1}, {"float8_e5m2", 1}});
  return {"mixed_tolerance",
          "At most 1% of the elements are outside allclose, and none far outside.",
          AllcloseParameters(
              CannTolerance(), CannTolerance(),
              {WithDefault(kMaxMismatchRatio, {0.01}),
               {"cap", cap, "Any element may be off by this much."},
               {"cap_ulp", {32}, "Or by this many steps at its golden value, if that is more."},
               kSignal,
               kEvidence,
               kSameDtype}),
          MakePlan};
}

}  // namespace precision
