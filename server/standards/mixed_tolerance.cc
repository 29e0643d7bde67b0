#include <cmath>

#include "server/standards/standard.h"
#include "server/tensor/rounding.h"

namespace precision {
namespace {

struct Tolerance {
  std::string_view dtype;
  Number tolerance;
  Number cap;
};

constexpr Tolerance kTolerances[] = {
    {"float16", 0x1p-10, 0.1},    {"bfloat16", 0x1p-7, 0.1},  {"float32", 0x1p-13, 0.01},
    {"float8_e4m3fn", 0x1p-3, 1}, {"float8_e5m2", 0x1p-2, 1},
};

struct Cap {
  const Dtype* dtype;
  double absolute;
  double steps;

  double At(double golden) const {
    return std::max(absolute, steps * Rounding(*dtype).Spacing(golden));
  }
};

void Judge(const Cap& cap, const ScanPlan& plan, const Stats& stats, Rules& rules) {
  JudgeElements(plan, stats, rules);
  const Dtype& dtype = *plan.dtypes[kGolden];
  const uint8_t* const worst = stats.devices[0].worst_abs.bytes[kGolden].data();
  const auto golden = static_cast<double>(std::hypot(dtype.Real(worst), dtype.Imaginary(worst)));
  rules.AtMost("max_abs_error", Summary(stats.devices[0]).max_abs, cap.At(golden))
      .Explain("no element may be this far off, however few are");
}

Status MakePlan(const Setup& setup, Plan& plan) {
  const Tolerance* const row = setup.Row(kTolerances);
  const Tolerance defaults = row != nullptr ? *row : Tolerance{};
  const Number rtol = setup.parameters.Find("rtol", defaults.tolerance);
  const Number atol = setup.parameters.Find("atol", defaults.tolerance);
  const Number absolute = setup.parameters.Find("cap", defaults.cap);
  if (!rtol || !atol || !absolute) {
    return Invalid("there are no defaults for {}; set rtol, atol and cap", setup.dtype.name);
  }
  const Cap cap{&setup.dtype, *absolute, setup.parameters.Get("cap_ulp", 32)};
  PlanAllclose(setup, *rtol, *atol, plan);
  plan.default_mismatch_ratio = 0.01;
  plan.judge = std::bind_front(Judge, cap);
  plan.zeros_meet_other_rules = [cap](const ZeroProbe& zeros, int64_t /*count*/) {
    return zeros.max_abs <= cap.At(zeros.max_abs);
  };
  return OkStatus();
}

}  // namespace

Standard MixedToleranceStandard() {
  constexpr std::string_view kDefault =
      "float16 2^-10, bfloat16 2^-7, float32 2^-13, e4m3fn 2^-3, e5m2 2^-2";
  return {"mixed_tolerance",
          "At most 1% of the elements are outside allclose, and none far outside.",
          AllcloseParameters(
              kDefault, kDefault,
              {WithDefault(kMaxMismatchRatio, "0.01"),
               {"cap", "16-bit 0.1, float32 0.01, 8-bit 1", "The largest error may reach this."},
               {"cap_ulp", "32", "Or this many steps at its golden value, if that is more."},
               kSameDtype}),
          MakePlan};
}

}  // namespace precision
