#include "server/core/check/comparison.h"

#include <array>
#include <string>
#include <utility>

#include "server/core/base/wording.h"
#include "server/core/check/judgements.h"
#include "server/core/check/measurement.h"
#include "server/core/check/part_fault.h"
#include "server/core/diagnosis/diagnosis.h"
#include "server/core/tensor/shape_message.h"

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
StatusOr<LentJudgement> JudgeNumbers(v1::Criteria criteria, const Operands& operands,
                                     int max_samples) {
  const bool is_float = operands[kActual].dtype->is_float();
  if (!is_float) criteria.clear_judge_as();
  if (criteria.judge_as().empty() && operands[kActual].dtype->name == "float64")
    criteria.set_judge_as("float32");
  StatusOr<LentJudgement> lent = LentJudgement::For(criteria, operands, {}, max_samples);
  if (lent.ok() && ((*lent)->judges_elements() || (*lent)->is_layer())) return lent;
  v1::Criteria plain;
  plain.set_standard("dtype_tolerance");
  plain.set_judge_as(criteria.judge_as());
  return LentJudgement::For(plain, operands, {}, max_samples);
}

StatusOr<LentJudgement> CreateJudgement(const Comparison& comparison, const Operands& operands,
                                        v1::PrecisionResult& result) {
  const v1::CheckRequest& request = comparison.request;
  const bool has_baseline = operands[kBaseline].dtype != nullptr;
  v1::Criteria criteria = comparison.criteria;
  if (comparison.policy != nullptr) {
    result.set_policy_entry(comparison.policy->Apply(
        {request.subject(), comparison.names, operands[kActual], has_baseline}, criteria));
  }
  if (result.policy_entry().empty())
    ApplyDefaultStandard(request.default_standard(), has_baseline, criteria);
  if (criteria.judge_as().empty() && comparison.computed_as != nullptr &&
      operands[kActual].dtype->is_float() &&
      comparison.computed_as->bits < operands[kActual].nominal()->bits)
    criteria.set_judge_as(std::string(comparison.computed_as->name));
  InputSet inputs;
  for (const DeclaredTensor& tensor : comparison.tensors) inputs.set(tensor.input);
  if (inputs[InputOf(v1::ROLE_NOISE)] && !comparison.criteria.standard().empty()) {
    // Noise serves the standard that the request named, and a policy may enforce another.
    const auto standard = SelectStandard(criteria, has_baseline);
    if (standard.ok() && standard != SelectStandard(comparison.criteria, has_baseline) &&
        std::ranges::count((*standard)->own_inputs, v1::ROLE_NOISE) == 0)
      inputs.reset(InputOf(v1::ROLE_NOISE));
  }
  const int max_samples =
      request.has_max_samples() ? static_cast<int>(request.max_samples()) : kDefaultSamples;
  return Within(result.policy_entry().empty()
                    ? ""
                    : fmt::format("with the policy entry \"{}\"", result.policy_entry()),
                comparison.incidental
                    ? JudgeNumbers(criteria, operands, max_samples)
                    : LentJudgement::For(criteria, operands, inputs, max_samples));
}

void RemarkOnFiles(const Comparison& comparison, Judgement& judgement) {
  if (comparison.same_file) {
    judgement.Warn("same_file",
                   comparison.tensors[kActual].described.origin().empty()
                       ? "the actual and the golden are the same memory, so they cannot differ. If "
                         "the kernel works in place, copy the golden first"
                       : "the actual and the golden are one file");
  }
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
                     fmt::format("{}: {} the elements, and {} not compared", tensor.context,
                                 Counted(tensor.stored.surplus_bytes, "byte", "follow"),
                                 Agreeing(tensor.stored.surplus_bytes, "were")));
  }
}

// Says in the result how it was joined. Gives the parts that a failure can be laid to, or null.
const PartMap* DescribeJoin(const Comparison& comparison, const Operands& operands,
                            Judgement& judgement, v1::PrecisionResult& result) {
  const DeclaredTensor& tensor =
      comparison.tensors[comparison.tensors[kActual].parts.empty() ? kGolden : kActual];
  if (tensor.parts.empty()) return nullptr;
  result.mutable_joining()->set_join(tensor.join.text());
  result.mutable_joining()->set_part_count(static_cast<int>(tensor.parts.size()));
  if (tensor.map.seams == nullptr) return nullptr;
  const Dims& whole = operands[tensor.input == kActual ? kGolden : kActual].shape;
  if (!judgement.comparable() && tensor.join.kind == JoinRule::Kind::kAxis &&
      ToDims(tensor.parts[0].described.shape()) == whole) {
    judgement.Advise("join",
                     fmt::format("{} alone has the shape of the whole. If the parts are copies, "
                                 "their join is \"each\", and if they are partial sums, \"sum\"",
                                 tensor.map.labels[0]));
  }
  return judgement.comparable() && judgement.plan().scan.shape == operands[tensor.input].shape
             ? &tensor.map
             : nullptr;
}

}  // namespace

Status Compare(Comparison comparison, const Resources& resources, v1::PrecisionResult& result) {
  for (DeclaredTensor& tensor : comparison.tensors)
    tensor.stored.layout.bands = &resources.space.budget().bands;
  ASSIGN_OR_RETURN(ResolvedInputs inputs,
                   ResolveInputs(comparison.tensors, comparison.max_tensor_bytes));
  ASSIGN_OR_RETURN(const LentJudgement lent, CreateJudgement(comparison, inputs.operands, result));
  Judgement& judgement = *lent;
  RemarkOnFiles(comparison, judgement);
  if (comparison.detail != Detail::kWhole) {
    ASSIGN_OR_RETURN(const Number used, MeasureVerdict(judgement, inputs, resources));
    if (used) result.set_tolerance_used(*used);
    result.set_verdict(v1::VERDICT_PASS);
    result.mutable_criteria();  // It marks a result as compared.
    return comparison.detail == Detail::kSummary ? judgement.Summarise(result) : OkStatus();
  }
  for (DeclaredTensor& tensor : comparison.tensors)
    *result.add_inputs() = std::move(tensor.described);
  const PartMap* const parts = DescribeJoin(comparison, inputs.operands, judgement, result);
  std::shared_ptr<const PartErrors> part_errors;
  if (parts != nullptr && std::holds_alternative<Plan::ElementJudge>(judgement.plan().judge))
    part_errors = MeasureParts(judgement.scan_plan(), parts->seams);
  Measured measured;
  if (judgement.comparable()) {
    ASSIGN_OR_RETURN(measured, Measure(judgement.plan(), inputs, resources));
  }
  judgement.Conclude(measured, result);
  const auto* const scan = std::get_if<ScanResult>(&measured);
  const bool failed = result.verdict() == v1::VERDICT_FAIL;
  const bool suspect =
      scan != nullptr && judgement.is_layer() ? comparison.may_diverge_first(result) : failed;
  const Plan& plan = judgement.plan();
  if (suspect && parts != nullptr) {
    NameWrongParts(*parts, part_errors.get(), plan.scan, result);
    SetVerdict(result);
  }
  if (scan == nullptr) return OkStatus();
  if (failed && !inputs.doubt.empty()) return Invalid("{}", inputs.doubt);
  if (suspect && judgement.is_diagnosed()) {
    Diagnose(plan.scan, *plan.scan.judged, *scan, *result.mutable_diagnosis());
    judgement.AdviseOnNoise(result);
  }
  return OkStatus();
}

}  // namespace precision
