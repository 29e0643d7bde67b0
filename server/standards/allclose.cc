// allclose, and the two standards that are allclose with tolerances chosen by dtype.

#include "server/standards/standard.h"

namespace precision {
namespace {

struct TorchTolerance {
  std::string_view dtype;
  double rtol;
  double atol;
};

constexpr TorchTolerance kTorchTolerances[] = {
    {"float16", 1e-3, 1e-5},     {"bfloat16", 1.6e-2, 1e-5}, {"float32", 1.3e-6, 1e-5},
    {"complex64", 1.3e-6, 1e-5}, {"float64", 1e-7, 1e-7},    {"complex128", 1e-7, 1e-7},
};

}  // namespace

void PlanAllclose(const Setup& setup, double rtol, double atol, Plan& plan) {
  plan.scan.rule.bound = {.atol = setup.parameters.Get("atol", atol),
                          .rtol = setup.parameters.Get("rtol", rtol),
                          .either = setup.parameters.Switch("either")};
  plan.scan.rule.has_tolerances = true;
  plan.judge = JudgeElements;
}

std::vector<Parameter> AllcloseParameters(std::string_view rtol, std::string_view atol,
                                          std::initializer_list<Parameter> others) {
  std::vector<Parameter> parameters = {
      {"rtol", rtol, "The relative tolerance."},
      {"atol", atol, "The absolute tolerance."},
      {"either", "0", "Allow max(atol, rtol * |g|) instead of their sum.", true},
      kEqualNan,
      kMaxMismatches};
  parameters.insert(parameters.end(), others);
  return parameters;
}

double DefaultTolerance(const Dtype& dtype) {
  if (dtype.is_integral()) return 0;
  return dtype.name == "float16" ? 1e-3 : dtype.name == "bfloat16" ? 1e-2 : 1e-5;
}

Standard AllcloseStandard() {
  return {"allclose", "No element is off by more than atol + rtol * |g|.",
          AllcloseParameters("0.02", "0.02", {kMaxMismatchRatio, kSameDtype, kLegacy}),
          [](const Setup& setup, Plan& plan) {
            PlanAllclose(setup, 0.02, 0.02, plan);
            return OkStatus();
          }};
}

Standard DtypeToleranceStandard() {
  constexpr std::string_view kDefault = "float16 1e-3, bfloat16 1e-2, integers 0, else 1e-5";
  return {"dtype_tolerance", "allclose with one tolerance per dtype.",
          AllcloseParameters(kDefault, kDefault, {kMaxMismatchRatio, kSameDtype, kLegacy}),
          [](const Setup& setup, Plan& plan) {
            PlanAllclose(setup, DefaultTolerance(setup.dtype), DefaultTolerance(setup.dtype), plan);
            return OkStatus();
          }};
}

Standard TorchStandard() {
  return {"torch", "allclose with the defaults of torch.testing.assert_close.",
          AllcloseParameters("float16 1e-3, bfloat16 1.6e-2, float32 1.3e-6, float64 1e-7, else 0",
                             "float16, bfloat16 and float32 1e-5, float64 1e-7, else 0",
                             {kMaxMismatchRatio, WithDefault(kSameDtype, "1")}),
          [](const Setup& setup, Plan& plan) {
            const TorchTolerance* const row = setup.Row(kTorchTolerances);
            PlanAllclose(setup, row != nullptr ? row->rtol : 0, row != nullptr ? row->atol : 0,
                         plan);
            return OkStatus();
          }};
}

}  // namespace precision
