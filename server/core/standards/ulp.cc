#include "server/core/standards/standard.h"

namespace precision {
namespace {

Status MakePlan(const Setup& setup, Plan& plan) {
  for (const Dtype* const dtype :
       {plan.scan.dtypes[kActual], plan.scan.dtypes[kGolden], &setup.dtype}) {
    if (dtype->is_complex()) return Invalid("{} has no order to count steps in", dtype->name);
  }
  plan.scan.rule.kind = ElementRule::Kind::kUlp;
  plan.scan.rule.limit = setup.parameters.Get("max_ulp");
  plan.judge = JudgeElements;
  return OkStatus();
}

}  // namespace

Standard UlpStandard() {
  return {"ulp",
          "Each element is within max_ulp steps of the golden rounded to the output's dtype.",
          {{"max_ulp", {1}, "The most steps that an element may be off."},
           kEqualNan,
           kMaxMismatches,
           kMaxMismatchRatio,
           kSameDtype},
          MakePlan};
}

}  // namespace precision
