#include "server/core/standards/standard.h"

namespace precision {

// The table. Each row is a function that the standard's own file defines.
#define PRECISION_STANDARDS(ROW) \
  ROW(RelativeStandard)          \
  ROW(OpTypeStandard)            \
  ROW(DoubleBenchmarkStandard)   \
  ROW(AllcloseStandard)          \
  ROW(DtypeToleranceStandard)    \
  ROW(TorchStandard)             \
  ROW(ExactStandard)             \
  ROW(UlpStandard)               \
  ROW(SimilarityStandard)        \
  ROW(BaselineRatioStandard)     \
  ROW(MixedToleranceStandard)    \
  ROW(RoundoffStandard)          \
  ROW(MeanMaxRelativeStandard)   \
  ROW(CannBenchStandard)         \
  ROW(QuantizedStandard)         \
  ROW(TopkStandard)              \
  ROW(LogitsStandard)            \
  ROW(LogprobsStandard)          \
  ROW(LayersStandard)

#define PRECISION_DECLARE(function) Standard function();
#define PRECISION_CALL(function) function(),
PRECISION_STANDARDS(PRECISION_DECLARE)

std::span<const Standard> AllStandards() {
  static const auto* const kStandards =
      new std::vector<Standard>{PRECISION_STANDARDS(PRECISION_CALL)};
  return *kStandards;
}

const Standard& StandardNamed(std::string_view name) {
  static const auto* const kUnknown = new Standard{};
  const auto found = std::ranges::find(AllStandards(), name, &Standard::name);
  return found == AllStandards().end() ? *kUnknown : *found;
}

Effect EffectOf(std::string_view standard, std::string_view parameter) {
  const std::vector<Parameter>& known = StandardNamed(standard).parameters;
  const auto found = std::ranges::find(known, parameter, &Parameter::name);
  return found == known.end() ? Effect() : found->effect;
}

std::optional<double> Figure::In(const v1::PrecisionResult& result) const {
  const auto found = std::ranges::find(result.findings(), rule, &v1::Finding::rule);
  return found == result.findings().end() ? std::nullopt : std::optional(found->observed());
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

void PlanEvidence(const Setup& setup, std::initializer_list<std::string_view> tolerances,
                  Plan& plan) {
  Parameters& parameters = setup.parameters;
  if (!parameters.Preset(kEvidence.name)) return;
  const bool stated =
      std::ranges::any_of(tolerances, [&](auto name) { return parameters.Given(name); }) ||
      (parameters.Given(kSignal.name) && !parameters.Switch(kSignal.name));
  plan.evidence_fails = parameters.Get(kEvidence.name, stated ? 0 : 1) != 0;
}

void JudgeElements(const ScanPlan& plan, const Stats& stats, Rules& rules) {
  rules.Nonfinite(plan, stats);
  rules.Mismatches(plan, stats);
}

}  // namespace precision
