#include "server/core/check/judgements.h"

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

namespace precision {
namespace {

// A layer of a model has about this many shapes.
constexpr size_t kKeptPerThread = 16;

bool IsQuantised(const Operand& operand) { return static_cast<bool>(operand.quantisation); }

bool IsAlike(const Operand& one, const Operand& other) {
  return one.dtype == other.dtype && one.shape == other.shape && one.raw == other.raw &&
         one.summed == other.summed && !IsQuantised(one) && !IsQuantised(other);
}

bool IsSame(const v1::Criteria& one, const v1::Criteria& other) {
  const auto is_in_other = [&](const auto& param) {
    const auto found = other.params().find(param.first);
    // A result repeats -0 as it was given.
    return found != other.params().end() &&
           std::bit_cast<uint64_t>(found->second) == std::bit_cast<uint64_t>(param.second);
  };
  return one.standard() == other.standard() && one.op_type() == other.op_type() &&
         one.judge_as() == other.judge_as() && one.params_size() == other.params_size() &&
         std::ranges::all_of(one.params(), is_in_other);
}

}  // namespace

std::vector<std::unique_ptr<LentJudgement::Kept>>& LentJudgement::Shelf() {
  thread_local std::vector<std::unique_ptr<Kept>> shelf;
  return shelf;
}

StatusOr<LentJudgement> LentJudgement::For(const v1::Criteria& criteria,
                                           const std::array<Operand, kOperands>& operands,
                                           InputSet inputs, int max_samples) {
  auto& shelf = Shelf();
  for (auto kept = shelf.end(); kept != shelf.begin();) {
    const Kept& one = **--kept;
    if (!std::ranges::equal(one.operands, operands, IsAlike) || one.inputs != inputs ||
        one.max_samples != max_samples || !IsSame(one.criteria, criteria))
      continue;
    LentJudgement lent(std::move(*kept));
    shelf.erase(kept);
    return lent;
  }
  ASSIGN_OR_RETURN(Judgement judgement, Judgement::Create(criteria, operands, inputs, max_samples));
  return LentJudgement(
      std::make_unique<Kept>(Kept{criteria, operands, inputs, max_samples, std::move(judgement)}));
}

void LentJudgement::GiveBack::operator()(Kept* lent) const {
  std::unique_ptr<Kept> kept(lent);
  // The meters of such a one may be large.
  if (std::ranges::any_of(kept->operands, IsQuantised)) return;
  kept->judgement.Reset();
  auto& shelf = Shelf();
  if (shelf.size() == kKeptPerThread) shelf.erase(shelf.begin());
  shelf.push_back(std::move(kept));
}

}  // namespace precision
