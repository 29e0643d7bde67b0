// allclose, and the two standards that are allclose with tolerances chosen by dtype.

#include <utility>
#include <vector>

#include "server/core/engine/torch_closeness.h"
#include "server/core/standards/standard.h"

namespace precision {
namespace {

Status MakePlan(const Setup& setup, Plan& plan) {
  PlanAllclose(setup, plan);
  plan.may_be_lean = true;
  return OkStatus();
}

Status MakeTorchPlan(const Setup& setup, Plan& plan) {
  RETURN_IF_ERROR(MakePlan(setup, plan));
  ScanPlan& scan = plan.scan;
  scan.rule.narrow_arithmetic = setup.dtype.is_float() && setup.dtype.bits == 16 &&
                                scan.dtypes[kActual] == scan.dtypes[kGolden] &&
                                !scan.rule.bound.either;
  scan.rule.torch_arithmetic = scan.dtypes[kActual] == &setup.dtype &&
                               scan.dtypes[kGolden] == &setup.dtype && !scan.rule.bound.either &&
                               NeedsTorchArithmetic(setup.dtype, scan.rule.bound);
  return OkStatus();
}

}  // namespace

void PlanAllclose(const Setup& setup, Plan& plan) {
  Parameters& parameters = setup.parameters;
  plan.scan.rule.bound = {.atol = parameters.Get("atol"),
                          .rtol = parameters.Get("rtol"),
                          .either = parameters.Switch("either")};
  plan.scan.rule.has_tolerances = true;
  PlanRounded(setup, parameters.Given("atol") || parameters.Given("rtol"), plan);
  PlanEvidence(setup, {"atol"}, plan);
  const bool guards = parameters.Preset(kSignal.name).has_value() &&
                      !plan.scan.dtypes[kGolden]->is_integral() &&
                      parameters.Get(kSignal.name, parameters.Given("atol") ? 0 : 1) != 0;
  plan.judge = [guards](const ScanPlan& scan, const Stats& stats, Rules& rules) {
    JudgeElements(scan, stats, rules);
    rules.Signal(scan, stats, guards);
  };
}

std::vector<Parameter> AllcloseParameters(Default rtol, Default atol,
                                          std::initializer_list<Parameter> others) {
  std::vector<Parameter> parameters = {
      {"rtol", std::move(rtol), "The relative tolerance."},
      {"atol", std::move(atol), "The absolute tolerance."},
      {"either", {0}, "Allow max(atol, rtol * |g|) instead of their sum.", true},
      kAcceptRounded,
      kEqualNan,
      kMaxMismatches};
  parameters.insert(parameters.end(), others);
  return parameters;
}

const Default& DtypeTolerance() {
  static const auto* const kTolerance = new Default{
      1e-5, {{"float16", 1e-3}, {"complex32", 1e-3}, {"bfloat16", 1e-2}, {"integers", 0}}};
  return *kTolerance;
}

Standard AllcloseStandard() {
  return {"allclose", "No element is off by more than atol + rtol * |g|.",
          AllcloseParameters({0.02}, {0.02},
                             {kMaxMismatchRatio, kSignal, kEvidence, kSameDtype, kLegacy}),
          MakePlan};
}

Standard DtypeToleranceStandard() {
  return {"dtype_tolerance", "allclose with one tolerance per dtype.",
          AllcloseParameters(DtypeTolerance(), DtypeTolerance(),
                             {kMaxMismatchRatio, kSignal, kEvidence, kSameDtype, kLegacy}),
          MakePlan};
}

Standard TorchStandard() {
  const auto by_width = [](double half, double brain, double single) {
    return Default{0,
                   {{"float16", half},
                    {"bfloat16", brain},
                    {"float32", single},
                    {"float64", 1e-7},
                    {"complex32", half},
                    {"complex64", single},
                    {"complex128", 1e-7}}};
  };
  return {"torch", "allclose with the defaults of torch.testing.assert_close.",
          AllcloseParameters(by_width(1e-3, 1.6e-2, 1.3e-6), by_width(1e-5, 1e-5, 1e-5),
                             {kMaxMismatchRatio, WithDefault(kSameDtype, {1})}),
          MakeTorchPlan};
}

}  // namespace precision
