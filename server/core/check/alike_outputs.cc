#include "server/core/check/alike_outputs.h"

#include <algorithm>
#include <vector>

#include "server/core/base/float_environment.h"
#include "server/core/check/judgements.h"
#include "server/core/check/measurement.h"

namespace precision {
namespace {

// An output takes as long as this many more elements would.
constexpr int64_t kElementsPerOutput = 1 << 14;
// Less than this takes no longer than waking another thread.
constexpr int64_t kElementsPerBatch = 1 << 19;

}  // namespace

StatusOr<AlikeOutputs> AlikeOutputs::Create(v1::Criteria criteria,
                                            const std::array<std::string_view, 2>& dtypes,
                                            const Dims& shape) {
  RETURN_IF_ERROR(ValidateShape(shape));
  AlikeOutputs alike;
  alike.criteria_ = std::move(criteria);
  for (const int operand : {kActual, kGolden}) {
    ASSIGN_OR_RETURN(const Dtype* const dtype, FindDtype(dtypes[operand]));
    if (dtype->bits < 8) return Invalid("the elements of {} share bytes", dtype->name);
    alike.operands_[operand] = {dtype, shape};
  }
  return alike;
}

StatusOr<Number> AlikeOutputs::JudgeBatch(const Stretch& outputs, Opener open,
                                          const Resources& resources) const {
  const DefaultFloatEnvironment environment;
  ASSIGN_OR_RETURN(const LentJudgement judgement,
                   LentJudgement::For(criteria_, operands_, 1 << kActual | 1 << kGolden, 0));
  ResolvedInputs inputs{.operands = operands_};
  Number most;
  for (int64_t output = outputs.first; output < outputs.end(); ++output) {
    if (output > outputs.first) judgement->Reset();
    for (const int operand : {kActual, kGolden}) {
      const Operand& one = operands_[operand];
      const int64_t size = ElementCount(one.shape) * one.dtype->bytes();
      inputs.readers[operand] = MakeReader(open(output, operand, size), *one.dtype, one.shape, {});
    }
    ASSIGN_OR_RETURN(const Number used, MeasureVerdict(*judgement, inputs, resources));
    most = std::max(most, used);
  }
  return most;
}

StatusOr<Number> AlikeOutputs::Judge(int64_t count, Opener open, const Resources& resources) const {
  const int64_t each =
      kElementsPerBatch / (ElementCount(operands_[kActual].shape) + kElementsPerOutput);
  // Large outputs are spread over the pool one by one.
  if (each == 0 || count <= each || resources.pool == nullptr)
    return JudgeBatch({0, count}, open, resources);
  const Resources alone{nullptr, resources.space, resources.spool, resources.interrupt};
  std::vector<StatusOr<Number>> batches(DivideUp(count, each));
  SideBySide(*resources.pool, std::ssize(batches), [&](int64_t i) {
    batches[i] = JudgeBatch({i * each, std::min(each, count - i * each)}, open, alone);
  });
  Number most;
  for (const StatusOr<Number>& batch : batches) {
    RETURN_IF_ERROR(batch.status());
    most = std::max(most, *batch);
  }
  return most;
}

}  // namespace precision
