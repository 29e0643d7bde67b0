#include "server/check/comparison.h"

#include "server/diagnosis/diagnosis.h"

namespace precision {
namespace {

StatusOr<Judgement> CreateJudgement(const Comparison& comparison,
                                    const std::array<Operand, kRoles>& operands,
                                    v1::PrecisionResult& result) {
  if (comparison.policy == nullptr) {
    return Judgement::Create(comparison.criteria, operands, comparison.max_samples);
  }
  v1::Criteria criteria = comparison.criteria;
  const std::string entry = comparison.policy->Apply(
      comparison.subject, *operands[kActual].dtype, operands[kBaseline].dtype != nullptr, criteria);
  result.set_policy_entry(entry);
  return Within(entry.empty() ? "" : fmt::format("with the policy entry \"{}\"", entry),
                Judgement::Create(criteria, operands, comparison.max_samples));
}

}  // namespace

Status Compare(Comparison comparison, const Workplace& workplace, v1::PrecisionResult& result) {
  ASSIGN_OR_RETURN(std::vector<Readable> tensors,
                   ResolveTensors(std::move(comparison.tensors), comparison.max_tensor_bytes));
  std::array<Operand, kRoles> operands;
  for (int role = 0; role < std::ssize(tensors); ++role) {
    const Operand& operand = operands[role] = tensors[role].operand;
    v1::Input& input = *result.mutable_inputs(role);
    input.set_dtype(std::string(operand.dtype->name));
    input.mutable_shape()->mutable_dims()->Assign(operand.shape.begin(), operand.shape.end());
  }
  ASSIGN_OR_RETURN(Judgement judgement, CreateJudgement(comparison, operands, result));
  if (comparison.same_file) judgement.Advise("same_file", "the actual and the golden are one file");
  if (!judgement.comparable()) {
    judgement.ConcludeUncompared(result);
    return OkStatus();
  }
  if (judgement.compares_distributions()) {
    const auto sample = [&](int role) -> SampleInput {
      return {*tensors[role].reader, *operands[role].dtype, ElementCount(operands[role].shape)};
    };
    ASSIGN_OR_RETURN(const DistributionStats stats,
                     CompareDistributions({sample(kActual), sample(kGolden)}, workplace));
    judgement.Conclude(stats, result);
    return OkStatus();
  }
  const ScanPlan& plan = judgement.plan();
  std::array<TensorReader*, kRoles> readers = {};
  for (int role = 0; role < std::ssize(tensors); ++role) {
    ReaderPtr& reader = tensors[role].reader;
    reader = Crop(std::move(reader), *operands[role].dtype, operands[role].shape, plan.shape);
    readers[role] = reader.get();
  }
  ASSIGN_OR_RETURN(const ScanResult scan, Scan(plan, readers, workplace));
  judgement.Conclude(scan.stats, result);
  if (result.verdict() == v1::VERDICT_FAIL) {
    Diagnose(plan, judgement.judged_dtype(), scan, *result.mutable_diagnosis());
  }
  return OkStatus();
}

}  // namespace precision
