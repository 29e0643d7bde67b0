#include "server/core/standards/standard.h"

#include <algorithm>

namespace precision {

std::span<const Standard> AllStandards() {
  static const auto* const kStandards = new std::vector<Standard>{
      RelativeStandard(),
      OpTypeStandard(),
      DoubleBenchmarkStandard(),
      AllcloseStandard(),
      DtypeToleranceStandard(),
      TorchStandard(),
      ExactStandard(),
      UlpStandard(),
      SimilarityStandard(),
      BaselineRatioStandard(),
      MixedToleranceStandard(),
      RoundoffStandard(),
      MeanMaxRelativeStandard(),
      QuantizedStandard(),
      TopkStandard(),
      LogitsStandard(),
      LayersStandard(),
  };
  return *kStandards;
}

void PlanRounded(const Setup& setup, bool stated, Plan& plan) {
  const auto is_complex = [](const Dtype* dtype) {
    return dtype != nullptr && dtype->is_complex();
  };
  if (!setup.dtype.is_float() || setup.dtype.bits > 8 ||
      std::ranges::any_of(plan.scan.dtypes, is_complex))
    return;
  plan.scan.rule.accepts_rounded = setup.parameters.Get(kAcceptRounded.name, stated ? 0 : 1) != 0;
  plan.scan.accepts_overflow = plan.scan.rule.accepts_rounded;
}

Status PlanRows(RowScore score, Plan& plan) {
  for (const Dtype* const dtype : plan.scan.dtypes) {
    if (dtype != nullptr && dtype->is_complex())
      return Invalid("rows of {} cannot be scored", dtype->name);
  }
  plan.scan.rows = score;
  return OkStatus();
}

void JudgeElements(const ScanPlan& plan, const Stats& stats, Rules& rules) {
  rules.Nonfinite(plan, stats);
  rules.Mismatches(plan, stats);
}

}  // namespace precision
