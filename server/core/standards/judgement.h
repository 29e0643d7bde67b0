// One output's way from criteria to a result.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "precision/v1/precision.pb.h"
#include "server/core/standards/standard.h"

namespace precision {

struct Operand {
  const Dtype* dtype = nullptr;  // Null for a baseline that is not there.
  Dims shape;
  bool raw = false;  // Whether the dtype is only the caller's word.
  std::optional<Quantisation> quantisation = {};
};

// Errors list the valid choices. An empty op type stays empty.
StatusOr<const Standard*> FindStandard(std::string_view text);
StatusOr<std::string> CanonicalOpType(std::string_view text);

// The standard that `criteria` names or implies.
StatusOr<const Standard*> SelectStandard(const v1::Criteria& criteria, bool has_baseline);

// Checks the names and values in `criteria`, as far as that is possible without tensors.
Status ValidateCriteria(const v1::Criteria& criteria);

// Create one, measure what plan() says if comparable(), and call the matching Conclude.
class Judgement {
 public:
  // Errors are INVALID_ARGUMENT, and list the valid choices.
  static StatusOr<Judgement> Create(const v1::Criteria& criteria,
                                    const std::array<Operand, kOperands>& operands,
                                    int max_samples);

  // False if the shapes rule out a comparison.
  bool comparable() const { return comparable_; }
  bool compares_distributions() const { return static_cast<bool>(plan_.judge_distribution); }
  bool compares_selections() const { return static_cast<bool>(plan_.judge_selection); }
  const SelectionPlan& selection() const { return plan_.selection; }
  bool is_layer() const { return is_layer_; }
  bool diagnosed() const { return plan_.diagnosed; }
  // Whether a single element can fail it, and not only a figure of the whole tensor.
  bool judges_elements() const { return plan_.judge && plan_.scan.rule.decides; }
  // Its shape is the part of the tensors to compare.
  const ScanPlan& plan() const { return plan_.scan; }

  // Adds a remark that does not decide the verdict.
  void Advise(std::string_view rule, std::string note) { rules_.Advise(rule, std::move(note)); }

  // The same for a remark that a wrong output could pass.
  void Warn(std::string_view rule, std::string note) { rules_.Warn(rule, std::move(note)); }

  // One of these is called, once. The last is for tensors that are not comparable().
  void Conclude(const Stats& stats, v1::PrecisionResult& result);
  void Conclude(const DistributionStats& stats, v1::PrecisionResult& result);
  void Conclude(const SelectionStats& stats, v1::PrecisionResult& result);
  void WriteResult(v1::PrecisionResult& result);

 private:
  Judgement() = default;

  Status ApplyStandard(const Standard& standard, Parameters& parameters);
  void JudgeShapes(const std::array<Operand, kOperands>& operands);
  void JudgeRowShapes(const Operand& actual, const Operand& golden);
  void SetBudget(int64_t elements);
  void CountElements(int64_t visible, v1::PrecisionResult& result);
  void CountMismatches(int64_t mismatches, v1::PrecisionResult& result) const;
  void WarnIfZerosPass(const Stats& stats);

  v1::Criteria criteria_;
  Plan plan_;
  Rules rules_;
  bool comparable_ = true;
  bool is_layer_ = false;
  Dims rows_;  // For a selection.
  Number max_mismatches_;
  Number max_mismatch_ratio_;
};

// Sets the verdict and the summary from the findings.
void SetVerdict(v1::PrecisionResult& result);

}  // namespace precision
