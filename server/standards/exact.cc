#include "server/standards/standard.h"

namespace precision {
namespace {

Status MakePlan(const Setup& /*setup*/, Plan& plan) {
  plan.same_dtype = true;
  plan.scan.equal_nan = true;
  plan.scan.probe_zeros = false;
  // With two dtypes the verdict is settled, and comparing by value says more than bits would.
  if (plan.scan.dtypes[kActual] == plan.scan.dtypes[kGolden]) {
    plan.scan.rule.kind = ElementRule::Kind::kBits;
    plan.scan.nonfinite = NonfiniteRule::kBits;
  }
  plan.judge = JudgeElements;
  return OkStatus();
}

}  // namespace

Standard ExactStandard() {
  return {"exact",
          "The same dtype and the same bits.",
          {kMaxMismatches, kMaxMismatchRatio, WithDefault(kSameDtype, "1")},
          MakePlan};
}

}  // namespace precision
