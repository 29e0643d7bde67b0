// Plans once for outputs that are alike: each thread keeps the judgements that it used last.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "server/core/standards/judgement.h"

namespace precision {

// A Judgement as Create makes it, for as long as this lives. For one thread.
class LentJudgement {
 public:
  static StatusOr<LentJudgement> For(const v1::Criteria& criteria,
                                     const std::array<Operand, kOperands>& operands,
                                     InputSet inputs, int max_samples);

  Judgement& operator*() const { return kept_->judgement; }
  Judgement* operator->() const { return &kept_->judgement; }

 private:
  struct Kept {
    v1::Criteria criteria;
    std::array<Operand, kOperands> operands;
    InputSet inputs;
    int max_samples;
    Judgement judgement;
  };
  struct GiveBack {
    void operator()(Kept* lent) const;
  };

  explicit LentJudgement(std::unique_ptr<Kept> kept) : kept_(kept.release()) {}

  // This thread's, with the latest last.
  static std::vector<std::unique_ptr<Kept>>& Shelf();

  std::unique_ptr<Kept, GiveBack> kept_;
};

}  // namespace precision
