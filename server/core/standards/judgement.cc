#include "server/core/standards/judgement.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/core/base/numbers.h"
#include "server/core/base/text.h"
#include "server/core/standards/error_stats.h"
#include "server/core/tensor/shape_message.h"

namespace precision {
namespace {

Parameters::Values ValuesOf(const v1::Criteria& criteria) {
  return {criteria.params().begin(), criteria.params().end()};
}

// The commonest slip is a raw float32 golden read as float16.
std::string DtypeAdvice(const Operand& suspect, std::string_view operand, const Operand& other) {
  const int64_t bits = ElementCount(suspect.shape) * suspect.dtype->bits;
  const int64_t count = ElementCount(other.shape);
  if (!suspect.raw || count == 0 || bits % count != 0 || bits / count == suspect.dtype->bits) {
    return "";
  }
  std::vector<std::string> fitting;
  for (const Dtype& dtype : AllDtypes()) {
    if (dtype.bits == bits / count && dtype.is_float() == suspect.dtype->is_float() &&
        fitting.size() < 2) {
      fitting.emplace_back(dtype.name);
    }
  }
  if (fitting.empty()) return "";
  return fmt::format("; the {} was read as {} and would fit as {}", operand, suspect.dtype->name,
                     Join(fitting, " or "));
}

std::string DescribeShapes(const Operand& one, std::string_view operand, const Operand& golden) {
  return fmt::format("the {} is {} and the golden is {}{}{}", operand, ShapeText(one.shape),
                     ShapeText(golden.shape), DtypeAdvice(golden, "golden", one),
                     DtypeAdvice(one, operand, golden));
}

// The extents that both shapes reach, if they have one rank.
std::optional<Dims> CommonCorner(const Dims& one, const Dims& other) {
  if (one.size() != other.size()) return std::nullopt;
  Dims corner(one.size());
  std::ranges::transform(one, other, corner.begin(), std::ranges::min);
  return corner;
}

}  // namespace

StatusOr<std::string> CanonicalOpType(std::string_view text) {
  if (text.empty()) return "";
  const std::vector<std::string> names = OpTypeNames();
  const std::string name = Lowercase(Trim(text));
  for (int number = 0; number < std::ssize(names); ++number) {
    if (name == names[number] || ParseInteger(name) == number) return names[number];
  }
  return Invalid("unknown op type \"{}\"; the op types are {}, or their numbers from 0", text,
                 Join(names));
}

StatusOr<const Standard*> FindStandard(std::string_view text) {
  const auto all = AllStandards();
  const auto found = std::ranges::find(all, Lowercase(Trim(text)), &Standard::name);
  if (found != all.end()) return &*found;
  return Invalid("unknown standard \"{}\"; the standards are {}", text, JoinNames(all));
}

StatusOr<const Standard*> SelectStandard(const v1::Criteria& criteria, bool has_baseline) {
  if (!criteria.standard().empty()) return FindStandard(criteria.standard());
  if (!criteria.op_type().empty()) return FindStandard("op_type");
  return FindStandard(has_baseline ? "double_benchmark" : "dtype_tolerance");
}

Status ValidateCriteria(const v1::Criteria& criteria) {
  RETURN_IF_ERROR(CanonicalOpType(criteria.op_type()).status());
  if (!criteria.judge_as().empty()) {
    RETURN_IF_ERROR(Within("judge_as", FindDtype(criteria.judge_as()).status()));
  }
  if (criteria.standard().empty()) return OkStatus();
  ASSIGN_OR_RETURN(const Standard* const standard, FindStandard(criteria.standard()));
  return Within(standard->name, Parameters::Validate(ValuesOf(criteria), standard->parameters));
}

StatusOr<Judgement> Judgement::Create(const v1::Criteria& criteria,
                                      const std::array<Operand, kOperands>& operands,
                                      int max_samples) {
  Judgement judgement;
  ScanPlan& scan = judgement.plan_.scan;
  for (int operand = 0; operand < kOperands; ++operand)
    scan.dtypes[operand] = operands[operand].dtype;
  scan.max_samples = max_samples;
  scan.quantisation = operands[kActual].quantisation;
  scan.judged = scan.dtypes[kActual];
  if (!criteria.judge_as().empty()) {
    ASSIGN_OR_RETURN(scan.judged, Within("judge_as", FindDtype(criteria.judge_as())));
  }
  ASSIGN_OR_RETURN(std::string op_type, CanonicalOpType(criteria.op_type()));
  ASSIGN_OR_RETURN(const Standard* const standard, SelectStandard(criteria, scan.candidates() > 1));
  if (op_type.empty() && standard->name == "op_type") op_type = "compute_float";
  v1::Criteria& applied = judgement.criteria_;
  applied.set_standard(std::string(standard->name));
  applied.set_op_type(op_type);
  judgement.is_layer_ = standard->name == kLayers;
  applied.set_judge_as(std::string(scan.judged->name));

  Parameters::Values given = ValuesOf(criteria);
  RETURN_IF_ERROR(Within(standard->name, Parameters::Validate(given, standard->parameters)));
  Parameters parameters(std::move(given), standard->parameters, *scan.judged);
  RETURN_IF_ERROR(Within(standard->name, judgement.ApplyStandard(*standard, parameters)));
  judgement.JudgeShapes(operands);
  if (judgement.plan_.same_dtype) {
    judgement.rules_.Require("dtype", scan.dtypes[kActual] == scan.dtypes[kGolden])
        .Explain(fmt::format("the actual is {} and the golden is {}", scan.dtypes[kActual]->name,
                             scan.dtypes[kGolden]->name));
  }
  if (judgement.judges_elements()) {
    judgement.max_mismatches_ = parameters.Find(kMaxMismatches.name);
    judgement.max_mismatch_ratio_ = parameters.Find(kMaxMismatchRatio.name);
    // A mask can only lower it.
    judgement.SetBudget(ElementCount(scan.shape));
  }
  applied.mutable_params()->insert(parameters.used().begin(), parameters.used().end());
  if (const std::vector<std::string> unused = parameters.Unused(); !unused.empty()) {
    judgement.Advise(
        "unused_parameters",
        fmt::format("{}: no effect with this op type, dtype and baseline", Join(unused)));
  }
  return judgement;
}

Status Judgement::ApplyStandard(const Standard& standard, Parameters& parameters) {
  rules_ = Rules(parameters.Switch(kLegacy.name));
  plan_.same_dtype = parameters.Switch(kSameDtype.name);
  ScanPlan& scan = plan_.scan;
  scan.equal_nan = parameters.Switch(kEqualNan.name);
  scan.probe_zeros = true;
  RETURN_IF_ERROR(standard.plan({*scan.judged, criteria_.op_type(), parameters}, plan_));
  if (!scan.rule.decides) {
    const double tolerance = DtypeTolerance().For(*scan.judged).value_or(0);
    scan.rule.bound = {.atol = plan_.diagnosed ? tolerance : std::numeric_limits<float>::max() / 2,
                       .rtol = tolerance};
    scan.probe_zeros = false;
    scan.fails_as_a_whole = plan_.diagnosed;
  }
  return OkStatus();
}

void Judgement::JudgeShapes(const std::array<Operand, kOperands>& operands) {
  const auto& [actual, golden, baseline] = operands;
  Dims& compared = plan_.scan.shape;
  compared = actual.shape;
  if (plan_.shapes == Plan::Shapes::kSameRows) return JudgeRowShapes(actual, golden);
  if (plan_.shapes == Plan::Shapes::kAny) {
    comparable_ = (ElementCount(actual.shape) == 0) == (ElementCount(golden.shape) == 0);
    Rule& rule = rules_.Require("shape", comparable_);
    if (!comparable_) rule.Explain(DescribeShapes(actual, "actual", golden));
    return;
  }
  const bool crops = plan_.shapes == Plan::Shapes::kCropped;
  const std::optional<Dims> corner =
      crops ? CommonCorner(actual.shape, golden.shape) : std::nullopt;
  const bool actual_fits = corner || actual.shape == golden.shape;
  const bool baseline_fits =
      baseline.dtype == nullptr ||
      (corner ? CommonCorner(baseline.shape, *corner) == corner : baseline.shape == golden.shape);
  comparable_ = actual_fits && baseline_fits;
  Rule& rule = rules_.Require("shape", comparable_ && actual.shape == golden.shape);
  if (!rule.violated()) return;
  rule.Explain(actual_fits && !baseline_fits ? DescribeShapes(baseline, "baseline", golden)
                                             : DescribeShapes(actual, "actual", golden));
  if (!comparable_ || !corner) return;
  compared = *corner;
  if (ElementCount(compared) < ElementCount(golden.shape)) {
    rules_.Guard(rule.Explain(rule.finding.note() + "; part of the golden was not compared"));
  } else {
    rule.Waive("the actual was cropped to the golden");
  }
}

void Judgement::JudgeRowShapes(const Operand& actual, const Operand& golden) {
  rows_ = RowsOf(golden.shape);
  SelectionPlan& selection = plan_.selection;
  selection.against_indices = golden.dtype->is_integral() && actual.shape == golden.shape;
  const bool one_each = actual.shape == rows_;
  comparable_ = selection.against_indices ||
                (!golden.shape.empty() && (one_each || RowsOf(actual.shape) == rows_));
  selection.rows = ElementCount(rows_);
  selection.chosen = one_each || actual.shape.empty() ? 1 : actual.shape.back();
  selection.candidates = golden.shape.empty() ? 1 : golden.shape.back();
  // No indices at all are no choice among scores.
  if (selection.chosen == 0 && ElementCount(golden.shape) > 0) comparable_ = false;
  rules_.Require("shape", comparable_)
      .Explain(fmt::format("the indices are {} and the golden is {}; each of its rows needs some",
                           ShapeText(actual.shape), ShapeText(golden.shape)));
}

void Judgement::SetBudget(int64_t elements) {
  const Number most = max_mismatches_;
  const Number share = max_mismatch_ratio_;
  if (!most && !share) return;
  const auto count = static_cast<double>(elements);
  double budget = std::floor(std::min(most.value_or(INFINITY), static_cast<double>(kMaxElements)));
  if (share) {
    // 0.29 * 100 is just under 29, while 29 / 100 is 0.29.
    const double nearest = std::rint(*share * count);
    budget = std::min(budget, nearest / count > *share ? nearest - 1 : nearest);
  }
  plan_.scan.rule.budget = static_cast<int64_t>(budget);
}

void Judgement::WarnIfZerosPass(const Stats& stats) {
  const ZeroProbe& zeros = stats.zeros;
  if (!plan().probe_zeros || zeros.mismatches > plan().rule.budget || zeros.max_abs == 0 ||
      stats.nonfinite_count > 0 || rules_.guards_signal()) {
    return;
  }
  if (plan_.zeros_meet_other_rules &&
      !plan_.zeros_meet_other_rules(zeros, stats.candidates[0].count)) {
    return;
  }
  Warn("zeros_would_pass",
       fmt::format("an output of all zeros would pass: the golden's largest magnitude is {}. "
                   "Tighten the tolerance, or use the standard roundoff",
                   Brief(zeros.max_abs)));
}

void Judgement::CountElements(int64_t visible, v1::PrecisionResult& result) {
  result.set_element_count(visible);
  result.set_hidden_count(ElementCount(plan().shape) - visible);
  if (visible == 0 && result.hidden_count() > 0)
    rules_.Require("nothing_compared", false).Explain("the mask hides every element");
}

void Judgement::CountMismatches(int64_t mismatches, v1::PrecisionResult& result) const {
  const int64_t count = result.element_count();
  result.set_mismatch_count(mismatches);
  if (count > 0)
    result.set_pass_ratio(static_cast<double>(count - mismatches) / static_cast<double>(count));
}

void Judgement::Conclude(const Stats& stats, v1::PrecisionResult& result) {
  const ScanPlan& scan = plan();
  const int64_t count = stats.visible(scan);
  SetBudget(count);
  plan_.judge(scan, stats, rules_);
  if (stats.candidates[0].count == 0 && stats.golden_nonfinite_count < count) {
    rules_.Guard(rules_.Require("nothing_compared", false)
                     .Explain("the golden has finite values, yet no position could be compared"));
  }
  WarnIfZerosPass(stats);
  const int64_t mismatches =
      rules_.mismatch_count() +
      (scan.nonfinite == NonfiniteRule::kZero ? 0 : stats.nonfinite_mismatches.count);
  CountElements(count, result);
  CountMismatches(mismatches, result);
  result.set_nonfinite_count(stats.nonfinite_count);
  result.set_nonfinite_mismatch_count(stats.nonfinite_mismatches.count);
  result.set_nan_mismatch_count(stats.nan_mismatches);
  result.set_infinity_mismatch_count(stats.nonfinite_mismatches.count - stats.nan_mismatches);

  FillErrorStats(scan, stats, 0, *result.mutable_actual());
  if (scan.candidates() == 2) FillErrorStats(scan, stats, 1, *result.mutable_baseline());
  WriteResult(result);
}

void Judgement::Conclude(const DistributionStats& stats, v1::PrecisionResult& result) {
  plan_.judge_distribution(stats, rules_);
  CountElements(stats.counts[0], result);
  result.set_nonfinite_count(stats.nonfinite_counts[0]);
  if (stats.nonfinite_counts[1] == 0) {
    result.set_nonfinite_mismatch_count(stats.nonfinite_counts[0]);
  }
  WriteResult(result);
}

void Judgement::Conclude(const SelectionStats& stats, v1::PrecisionResult& result) {
  const SelectionPlan& selection = plan_.selection;
  plan_.judge_selection(selection, stats, rows_, rules_);
  const bool no_scores =
      stats.hidden_scores > 0 && stats.hidden_scores == selection.rows * selection.candidates;
  CountElements(no_scores ? 0 : ElementCount(plan().shape) - stats.hidden_indices, result);
  CountMismatches(std::min(rules_.mismatch_count(), result.element_count()), result);
  WriteResult(result);
}

void Judgement::WriteResult(v1::PrecisionResult& result) {
  const Dims& shape = plan().shape;
  if (comparable_ && ElementCount(shape) == 0) Advise("empty", "there are no elements to compare");
  Number used;
  for (Rule& rule : rules_.list()) {
    used = std::max(used, rule.used);
    for (const Element& element : rule.samples)
      FillSample(plan(), element, *rule.finding.add_samples());
    *result.add_findings() = std::move(rule.finding);
  }
  if (used) result.set_tolerance_used(*used);
  *result.mutable_criteria() = std::move(criteria_);
  result.set_dtype(std::string(
      (plan().quantisation ? plan().quantisation->codes : plan().dtypes[kActual])->name));
  SetDims(shape, *result.mutable_shape());
  SetVerdict(result);
}

void SetVerdict(v1::PrecisionResult& result) {
  std::vector<std::string> broken;
  for (const v1::Finding& finding : result.findings()) {
    if (finding.outcome() != v1::Finding::OUTCOME_VIOLATED) continue;
    const auto [observed, limit] = BriefApart(finding.observed(), finding.limit());
    broken.push_back(finding.has_observed() && finding.has_limit()
                         ? fmt::format("{} {} (limit {})", finding.rule(), observed, limit)
                         : finding.rule());
  }
  result.set_verdict(broken.empty() ? v1::VERDICT_PASS : v1::VERDICT_FAIL);
  // That a wrong output could pass is moot for one that failed.
  for (v1::Finding& finding : *result.mutable_findings())
    finding.set_blind(finding.blind() && broken.empty());
  const std::string& standard = result.criteria().standard();
  if (!broken.empty()) {
    result.set_summary(
        fmt::format("fails{}{}: {}", standard.empty() ? "" : " ", standard, Join(broken)));
  } else if (standard.empty()) {
    result.set_summary("not compared");
  } else if (result.has_tolerance_used()) {
    result.set_summary(fmt::format("passes {} with {} of the tolerance used", standard,
                                   Percent(result.tolerance_used())));
  } else {
    result.set_summary("passes " + standard);
  }
}

}  // namespace precision
