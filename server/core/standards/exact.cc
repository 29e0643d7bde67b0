#include "server/core/standards/standard.h"

namespace precision {
namespace {

Status MakePlan(const Setup& /*setup*/, Plan& plan) {
  plan.scan.equal_nan = true;
  plan.scan.probe_zeros = false;
  // Two dtypes have no bits in common, so those are compared by value.
  if (plan.scan.dtypes[kActual] == plan.scan.dtypes[kGolden]) {
    plan.scan.rule.kind = ElementRule::Kind::kBits;
    plan.scan.nonfinite = NonfiniteRule::kBits;
  }
  plan.judge = JudgeElements;
  plan.may_be_lean = true;
  return OkStatus();
}

}  // namespace

Standard ExactStandard() {
  return {"exact",
          "The same dtype and the same bits.",
          {kMaxMismatches, kMaxMismatchRatio, WithDefault(kSameDtype, {1})},
          MakePlan};
}

}  // namespace precision
