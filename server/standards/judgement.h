// One output's way from criteria to a result.
#pragma once

#include <array>
#include <optional>

#include "precision/v1/precision.pb.h"
#include "server/standards/standard.h"

namespace precision {

struct Operand {
  const Dtype* dtype = nullptr;  // Null for a baseline that is not there.
  Dims shape;
  bool raw = false;  // Whether the dtype is only the caller's word.
};

// The standard that `criteria` names or implies.
StatusOr<const Standard*> SelectStandard(const v1::Criteria& criteria, bool has_baseline);

// Checks the names and values in `criteria`, as far as that is possible without tensors.
Status ValidateCriteria(const v1::Criteria& criteria);

// Create one, measure what plan() says if comparable(), and call the matching Conclude.
class Judgement {
 public:
  // Errors are INVALID_ARGUMENT, and list the valid choices.
  static StatusOr<Judgement> Create(const v1::Criteria& criteria,
                                    const std::array<Operand, kRoles>& operands, int max_samples);

  // False if the shapes rule out a comparison.
  bool comparable() const { return comparable_; }
  bool compares_distributions() const { return static_cast<bool>(plan_.judge_distribution); }
  // Its shape is the part of the tensors to compare.
  const ScanPlan& plan() const { return plan_.scan; }
  // The dtype that selects thresholds.
  const Dtype& judged_dtype() const { return *judged_dtype_; }

  // Adds a remark that does not decide the verdict.
  void Advise(std::string_view rule, std::string note) { rules_.Advise(rule, std::move(note)); }

  // Each may be called once.
  void Conclude(const Stats& stats, v1::PrecisionResult& result);
  void Conclude(const DistributionStats& stats, v1::PrecisionResult& result);
  void ConcludeUncompared(v1::PrecisionResult& result);

 private:
  Judgement() = default;

  Status ApplyStandard(const Standard& standard, Parameters& parameters);
  void JudgeShapes(const std::array<Operand, kRoles>& operands);
  void SetBudget(Parameters& parameters);
  void WarnIfZerosPass(const Stats& stats);

  v1::Criteria criteria_;
  const Dtype* judged_dtype_ = nullptr;
  Plan plan_;
  Rules rules_;
  bool comparable_ = true;
};

// Sets the verdict and the summary from the findings.
void SetVerdict(v1::PrecisionResult& result);

}  // namespace precision
