#include "server/standards/standard.h"

namespace precision {

std::span<const Standard> AllStandards() {
  static const auto* const kStandards = new std::vector<Standard>{
      RelativeStandard(),        OpTypeStandard(),
      DoubleBenchmarkStandard(), AllcloseStandard(),
      DtypeToleranceStandard(),  TorchStandard(),
      ExactStandard(),           UlpStandard(),
      SimilarityStandard(),      BaselineRatioStandard(),
      MixedToleranceStandard(),
  };
  return *kStandards;
}

void JudgeElements(const ScanPlan& plan, const Stats& stats, Rules& rules) {
  rules.Nonfinite(plan, stats);
  rules.Mismatches(plan, stats);
}

}  // namespace precision
