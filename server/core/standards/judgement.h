// One output's way from criteria to a result.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "precision/v1/precision.pb.h"
#include "server/core/engine/element_scan.h"
#include "server/core/standards/blind_spots.h"
#include "server/core/standards/standard.h"

namespace precision {

// Errors list the valid choices. An empty op type stays empty.
StatusOr<const Standard*> FindStandard(std::string_view text);
StatusOr<std::string> CanonicalOpType(std::string_view text);

// The standard that `criteria` names or implies.
StatusOr<const Standard*> SelectStandard(const v1::Criteria& criteria, bool has_baseline);

// Checks the names and values in `criteria`, as far as that is possible without tensors.
Status ValidateCriteria(const v1::Criteria& criteria);

// What the scan that a Plan selects has found. It is nothing if the shapes rule out a comparison.
using Measured = std::variant<std::monostate, ScanResult, DistributionStats, SelectionStats>;

// Create one, measure what plan() says if comparable(), and Conclude or ConcludeBriefly. After
// Reset, it serves another output that is like the first.
class Judgement {
 public:
  // Errors are INVALID_ARGUMENT, and list the valid choices.
  static StatusOr<Judgement> Create(const v1::Criteria& criteria,
                                    const std::array<Operand, kOperands>& operands, InputSet inputs,
                                    int max_samples);

  // False if the shapes rule out a comparison.
  bool comparable() const { return comparable_; }
  bool is_layer() const { return is_layer_; }
  // Whether a single element can fail it, and not only a figure of the whole tensor.
  bool judges_elements() const {
    return std::holds_alternative<Plan::ElementJudge>(plan_.judge) && plan_.scan.rule.decides;
  }
  // The shape of its scan is the part of the tensors to compare.
  const Plan& plan() const { return plan_; }
  // For ConcludeBriefly: has the scan leave out what only a report needs.
  void AskOnlyVerdict() { plan_.scan.lean = plan_.may_be_lean; }
  // For a meter that is not the standard's.
  ScanPlan& scan_plan() { return plan_.scan; }

  // Adds a remark that does not decide the verdict.
  void Advise(std::string_view rule, std::string note) { rules_.Advise(rule, std::move(note)); }
  // The same for a remark that a wrong output could pass.
  void Warn(std::string_view rule, std::string note) { rules_.Warn(rule, std::move(note)); }

  // Called once.
  void Conclude(const Measured& measured, v1::PrecisionResult& result);
  // The tolerance_used of a pass with no warning, or else NeedsReport().
  StatusOr<Number> ConcludeBriefly(const Measured& measured);
  // After that: adds the type, the standard and the summary. NeedsReport() if it has an advisory.
  Status Summarise(v1::PrecisionResult& result);
  // Makes it as Create left it. Meters that were added since are dropped.
  void Reset();
  // After Conclude: whether the scan can show a cause of the failure.
  bool is_diagnosed() const { return plan_.diagnosed && !rules_.fails_by_loss(); }
  // Once the result has its diagnosis: adds the advice that would hide a fault if it had one.
  void AdviseOnNoise(v1::PrecisionResult& result);

 private:
  Judgement() = default;

  Status ApplyStandard(const Standard& standard, const Setup& setup);
  void SetBudget(int64_t elements);
  void Judge(const Measured& measured);
  void Judge(const Stats& stats);
  void RequireVisible(int64_t visible);
  // Of a selection.
  int64_t Visible(const SelectionStats& stats) const;
  Number ToleranceUsed();
  void CountElements(int64_t visible, v1::PrecisionResult& result) const;
  void Describe(const Stats& stats, v1::PrecisionResult& result) const;
  void Describe(const DistributionStats& stats, v1::PrecisionResult& result) const;
  void Describe(const SelectionStats& stats, v1::PrecisionResult& result) const;

  v1::Criteria criteria_;
  const Dtype* dtype_ = nullptr;  // The actual's, for the result.
  Plan plan_;
  Rules rules_;
  Rules first_rules_;  // These two are for Reset.
  size_t own_meters_ = 0;
  BlindSpots blind_spots_;
  bool comparable_ = true;
  bool is_layer_ = false;
  Number max_mismatches_;
  Number max_mismatch_ratio_;
};

// Sets the verdict and the summary from the findings.
void SetVerdict(v1::PrecisionResult& result);

// Drops the samples, heat map and per-axis counts.
void DropDetails(v1::PrecisionResult& result);

}  // namespace precision
