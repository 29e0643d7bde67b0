#include "server/core/check/comparison.h"

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "server/core/check/resolution.h"
#include "server/core/diagnosis/diagnosis.h"
#include "server/core/engine/distribution.h"
#include "server/core/engine/element_scan.h"
#include "server/core/engine/hidden.h"

namespace precision {
namespace {

constexpr int kDefaultSamples = 10;

using Operands = std::array<Operand, kOperands>;

void ApplyDefaultStandard(const std::string& name, bool has_baseline, v1::Criteria& criteria) {
  if (name.empty() || !criteria.standard().empty() || !criteria.op_type().empty()) return;
  const Standard& standard = **FindStandard(name);
  if (has_baseline && !standard.uses_baseline) return;
  for (const auto& param : criteria.params()) {
    if (!standard.Takes(param.first)) return;
  }
  criteria.set_standard(name);
}

// Python holds a loss as a double, but hardly ever computed it in one. A score of the whole tensor
// cannot judge a lone number.
StatusOr<Judgement> JudgeNumbers(v1::Criteria criteria, const Operands& operands, int max_samples) {
  const bool is_float = operands[kActual].dtype->is_float();
  if (!is_float) criteria.clear_judge_as();
  if (criteria.judge_as().empty() && operands[kActual].dtype->name == "float64")
    criteria.set_judge_as("float32");
  StatusOr<Judgement> judgement = Judgement::Create(criteria, operands, max_samples);
  if (judgement.ok() && (judgement->judges_elements() || judgement->is_layer())) return judgement;
  v1::Criteria plain;
  plain.set_standard("dtype_tolerance");
  plain.set_judge_as(criteria.judge_as());
  return Judgement::Create(plain, operands, max_samples);
}

StatusOr<Judgement> CreateJudgement(const Comparison& comparison, const Operands& operands,
                                    v1::PrecisionResult& result) {
  const v1::CheckRequest& request = comparison.request;
  const bool has_baseline = operands[kBaseline].dtype != nullptr;
  v1::Criteria criteria = comparison.criteria;
  if (comparison.policy != nullptr) {
    result.set_policy_entry(comparison.policy->Apply(
        {request.subject(), comparison.names, *operands[kActual].dtype, has_baseline}, criteria));
  }
  if (result.policy_entry().empty())
    ApplyDefaultStandard(request.default_standard(), has_baseline, criteria);
  const int max_samples =
      request.has_max_samples() ? static_cast<int>(request.max_samples()) : kDefaultSamples;
  return Within(result.policy_entry().empty()
                    ? ""
                    : fmt::format("with the policy entry \"{}\"", result.policy_entry()),
                comparison.incidental ? JudgeNumbers(criteria, operands, max_samples)
                                      : Judgement::Create(criteria, operands, max_samples));
}

void RemarkOnFiles(const Comparison& comparison, Judgement& judgement) {
  if (comparison.same_file) judgement.Warn("same_file", "the actual and the golden are one file");
  const std::string& actual = comparison.tensors[kActual].described.key();
  const std::string& golden = comparison.tensors[kGolden].described.key();
  if (!actual.empty() && !golden.empty() && actual != golden &&
      comparison.tensors[kActual].declared->key().empty()) {
    judgement.Advise(
        "different_names",
        fmt::format("the actual is named \"{}\" and the golden \"{}\"", actual, golden));
  }
  for (const DeclaredTensor& tensor : comparison.tensors) {
    if (tensor.stored.surplus_bytes == 0) continue;
    judgement.Advise("surplus_bytes",
                     fmt::format("{}: {} bytes follow the elements, and were not compared",
                                 tensor.context, tensor.stored.surplus_bytes));
  }
}

Status CompareSamples(ResolvedInputs& inputs, const Resources& resources, Judgement& judgement,
                      v1::PrecisionResult& result) {
  const Operand& actual = inputs.operands[kActual];
  const Operand& golden = inputs.operands[kGolden];
  std::array counts = {ElementCount(actual.shape), ElementCount(golden.shape)};
  if (inputs.mask) {
    if (actual.shape != golden.shape) {
      return Invalid("mask: it cannot serve both the actual {} and the golden {}",
                     ShapeText(actual.shape), ShapeText(golden.shape));
    }
    ASSIGN_OR_RETURN(const ReaderPtr mask, SpreadMask(*std::move(inputs.mask), actual.shape));
    const std::array readers = {&inputs.readers[kActual], &inputs.readers[kGolden]};
    const std::array dtypes = {actual.dtype, golden.dtype};
    ASSIGN_OR_RETURN(const int64_t visible,
                     KeepVisible(*mask, counts[0], readers, dtypes, resources));
    counts.fill(visible);
  }
  const auto sample = [&](int i) -> SampleInput {
    return {*inputs.readers[i], *inputs.operands[i].dtype, counts[i]};
  };
  ASSIGN_OR_RETURN(const DistributionStats stats,
                   CompareDistributions({sample(kActual), sample(kGolden)}, resources));
  judgement.Conclude(stats, result);
  return OkStatus();
}

Status CompareIndices(ResolvedInputs& inputs, const Resources& resources, Judgement& judgement,
                      v1::PrecisionResult& result) {
  const Operand& actual = inputs.operands[kActual];
  const Operand& golden = inputs.operands[kGolden];
  SelectionInputs selected{*inputs.readers[kActual], *actual.dtype, *inputs.readers[kGolden],
                           *golden.dtype};
  ReaderPtr mask;
  if (inputs.mask) {
    const Dims& own = inputs.mask->operand.shape;
    // For an argmax, a mask with the scores' last axis cut to 1 hides whole rows too.
    Dims slots = actual.shape;
    if (slots.size() < golden.shape.size() && own.size() == golden.shape.size()) slots.push_back(1);
    selected.masks_golden = !Broadcasts(own, slots) && Broadcasts(own, golden.shape);
    ASSIGN_OR_RETURN(
        mask, SpreadMask(*std::move(inputs.mask), selected.masks_golden ? golden.shape : slots));
    selected.mask = mask.get();
  }
  ASSIGN_OR_RETURN(const SelectionStats stats,
                   CompareSelections(judgement.selection(), selected, resources));
  judgement.Conclude(stats, result);
  return OkStatus();
}

Status CompareElements(const Comparison& comparison, ResolvedInputs& inputs,
                       const Resources& resources, Judgement& judgement,
                       v1::PrecisionResult& result) {
  const ScanPlan& plan = judgement.plan();
  ElementInputs scanned;
  for (int i = 0; i <= plan.candidates(); ++i) {
    const Operand& operand = inputs.operands[i];
    inputs.readers[i] =
        Crop(std::move(inputs.readers[i]), *operand.dtype, operand.shape, plan.shape);
    scanned.operands[i] = inputs.readers[i].get();
  }
  ReaderPtr mask;
  if (inputs.mask) {
    const Dims& shape = inputs.operands[kActual].shape;
    ASSIGN_OR_RETURN(mask, SpreadMask(*std::move(inputs.mask), shape));
    mask = Crop(std::move(mask), DtypeNamed("bool"), shape, plan.shape);
    scanned.mask = mask.get();
  }
  if (plan.rule.kind == ElementRule::Kind::kCodes) {
    scanned.scales = inputs.scales.get();
    scanned.zero_points = inputs.zero_points.get();
  }
  ASSIGN_OR_RETURN(const ScanResult scan, ScanElements(plan, scanned, resources));
  judgement.Conclude(scan.stats, result);
  if (judgement.is_layer() ? comparison.may_diverge_first(result)
                           : result.verdict() == v1::VERDICT_FAIL && judgement.diagnosed())
    Diagnose(plan, *plan.judged, scan, *result.mutable_diagnosis());
  return OkStatus();
}

}  // namespace

Status Compare(Comparison comparison, const Resources& resources, v1::PrecisionResult& result) {
  for (DeclaredTensor& tensor : comparison.tensors)
    tensor.stored.layout.bands = &resources.space.bands();
  ASSIGN_OR_RETURN(ResolvedInputs inputs,
                   ResolveInputs(comparison.tensors, comparison.max_tensor_bytes));
  ASSIGN_OR_RETURN(Judgement judgement, CreateJudgement(comparison, inputs.operands, result));
  RemarkOnFiles(comparison, judgement);
  for (DeclaredTensor& tensor : comparison.tensors)
    *result.add_inputs() = std::move(tensor.described);
  if (!judgement.comparable()) {
    judgement.WriteResult(result);
    return OkStatus();
  }
  if (judgement.compares_distributions())
    return CompareSamples(inputs, resources, judgement, result);
  if (judgement.compares_selections()) return CompareIndices(inputs, resources, judgement, result);
  return CompareElements(comparison, inputs, resources, judgement, result);
}

}  // namespace precision
