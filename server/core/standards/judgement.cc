#include "server/core/standards/judgement.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "server/core/base/numbers.h"
#include "server/core/base/text.h"
#include "server/core/engine/meter.h"
#include "server/core/standards/error_stats.h"
#include "server/core/standards/shapes.h"
#include "server/core/tensor/shape_message.h"

namespace precision {
namespace {

Parameters::Values ValuesOf(const v1::Criteria& criteria) {
  return {criteria.params().begin(), criteria.params().end()};
}

void CountMismatches(int64_t mismatches, v1::PrecisionResult& result) {
  const int64_t count = result.element_count();
  result.set_mismatch_count(mismatches);
  if (count > 0)
    result.set_pass_ratio(static_cast<double>(count - mismatches) / static_cast<double>(count));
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
                                      InputSet inputs, int max_samples) {
  Judgement judgement;
  ScanPlan& scan = judgement.plan_.scan;
  for (int operand = 0; operand < kOperands; ++operand)
    scan.dtypes[operand] = operands[operand].dtype;
  scan.max_samples = max_samples;
  scan.quantisation = operands[kActual].quantisation;
  scan.judged = operands[kActual].nominal();
  judgement.dtype_ = scan.quantisation ? scan.quantisation->codes : scan.judged;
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
  RETURN_IF_ERROR(Within(standard->name,
                         judgement.ApplyStandard(*standard, {*scan.judged, op_type, parameters,
                                                             operands[kActual].shape, inputs})));
  judgement.comparable_ = JudgeShapes(operands, judgement.plan_, judgement.rules_);
  if (judgement.plan_.same_dtype) {
    const Dtype* const actual = operands[kActual].nominal();
    const Dtype* const golden = operands[kGolden].nominal();
    judgement.rules_.Require("dtype", actual == golden)
        .Explain(fmt::format("the actual is {} and the golden is {}", actual->name, golden->name));
  }
  if (judgement.judges_elements()) {
    judgement.max_mismatches_ = parameters.Find(kMaxMismatches.name);
    judgement.max_mismatch_ratio_ = parameters.Find(kMaxMismatchRatio.name);
    // A mask can only lower it.
    judgement.SetBudget(ElementCount(scan.shape));
  }
  if (std::holds_alternative<Plan::ElementJudge>(judgement.plan_.judge))
    judgement.blind_spots_.Watch(judgement.plan_);
  applied.mutable_params()->insert(parameters.used().begin(), parameters.used().end());
  if (const std::vector<std::string> unused = parameters.Unused(); !unused.empty()) {
    judgement.Advise(
        "unused_parameters",
        fmt::format("{}: no effect with this op type, dtype and baseline", Join(unused)));
  }
  judgement.first_rules_ = judgement.rules_;
  judgement.own_meters_ = scan.meters.size();
  return judgement;
}

void Judgement::Reset() {
  ScanPlan& scan = plan_.scan;
  rules_ = first_rules_;
  scan.lean = false;
  scan.meters.resize(own_meters_);
  for (const std::shared_ptr<Meter>& meter : scan.meters) meter->Reset();
  SetBudget(ElementCount(scan.shape));
}

Status Judgement::ApplyStandard(const Standard& standard, const Setup& setup) {
  for (const Standard& other : AllStandards()) {
    for (const v1::Role role : other.own_inputs) {
      if (setup.inputs[InputOf(role)] && std::ranges::count(standard.own_inputs, role) == 0)
        return Invalid("it takes no {}, which is for the standard {}", InputName(InputOf(role)),
                       other.name);
    }
  }
  Parameters& parameters = setup.parameters;
  plan_.same_dtype = parameters.Switch(kSameDtype.name);
  ScanPlan& scan = plan_.scan;
  scan.equal_nan = parameters.Switch(kEqualNan.name);
  scan.probe_zeros = true;
  RETURN_IF_ERROR(standard.plan(setup, plan_));
  rules_ =
      Rules({.legacy = parameters.Switch(kLegacy.name), .evidence_fails = plan_.evidence_fails});
  if (!scan.rule.decides) {
    const double tolerance = DtypeTolerance().For(*scan.judged).value_or(0);
    scan.rule.bound = {.atol = plan_.diagnosed ? tolerance : std::numeric_limits<float>::max() / 2,
                       .rtol = tolerance};
    scan.probe_zeros = false;
    scan.fails_as_a_whole = plan_.diagnosed;
  }
  return OkStatus();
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

void Judgement::RequireVisible(int64_t visible) {
  if (visible == 0 && ElementCount(plan_.scan.shape) > 0)
    rules_.Require("nothing_compared", false).Explain("the mask hides every element");
}

int64_t Judgement::Visible(const SelectionStats& stats) const {
  const SelectionPlan& selection = std::get<Plan::SelectionJudge>(plan_.judge).plan;
  const bool no_scores =
      stats.hidden_scores > 0 && stats.hidden_scores == selection.rows * selection.candidates;
  return no_scores ? 0 : ElementCount(plan_.scan.shape) - stats.hidden_indices;
}

void Judgement::Judge(const Stats& stats) {
  const ScanPlan& scan = plan_.scan;
  const int64_t count = stats.visible(scan);
  SetBudget(count);
  std::get<Plan::ElementJudge>(plan_.judge)(scan, stats, rules_);
  if (stats.candidates[0].count == 0 && stats.golden_nonfinite_count < count) {
    rules_.Guard(rules_.Require("nothing_compared", false)
                     .Explain("the golden has finite values, yet no position could be compared"));
  }
  blind_spots_.Judge(plan_, stats, rules_);
  RequireVisible(count);
}

void Judgement::Judge(const Measured& measured) {
  if (const auto* const scan = std::get_if<ScanResult>(&measured)) Judge(scan->stats);
  if (const auto* const stats = std::get_if<DistributionStats>(&measured)) {
    std::get<Plan::DistributionJudge>(plan_.judge)(*stats, rules_);
    RequireVisible(stats->counts[0]);
  }
  if (const auto* const stats = std::get_if<SelectionStats>(&measured)) {
    const auto& [selection, judge] = std::get<Plan::SelectionJudge>(plan_.judge);
    judge(selection, *stats, rules_);
    RequireVisible(Visible(*stats));
  }
  if (comparable_ && ElementCount(plan_.scan.shape) == 0)
    Advise("empty", "there are no elements to compare");
}

Number Judgement::ToleranceUsed() {
  Number used;
  for (const Rule& rule : rules_.list()) used = std::max(used, rule.used);
  return used;
}

StatusOr<Number> Judgement::ConcludeBriefly(const Measured& measured) {
  Judge(measured);
  if (rules_.violated() || rules_.warns()) return NeedsReport();
  return ToleranceUsed();
}

Status Judgement::Summarise(v1::PrecisionResult& result) {
  for (const Rule& rule : rules_.list()) {
    if (rule.finding.outcome() == v1::Finding::OUTCOME_ADVISORY) return NeedsReport();
  }
  result.mutable_criteria()->set_standard(criteria_.standard());
  result.set_dtype(std::string(dtype_->name));
  SetDims(plan_.scan.shape, *result.mutable_shape());
  SetVerdict(result);
  return OkStatus();
}

void Judgement::CountElements(int64_t visible, v1::PrecisionResult& result) const {
  result.set_element_count(visible);
  result.set_hidden_count(ElementCount(plan_.scan.shape) - visible);
}

void Judgement::Describe(const Stats& stats, v1::PrecisionResult& result) const {
  const ScanPlan& scan = plan_.scan;
  const int64_t mismatches =
      rules_.mismatch_count() +
      (scan.nonfinite == NonfiniteRule::kZero ? 0 : stats.nonfinite_mismatches.count);
  CountElements(stats.visible(scan), result);
  CountMismatches(mismatches, result);
  result.set_nonfinite_count(stats.nonfinite_count);
  result.set_nonfinite_mismatch_count(stats.nonfinite_mismatches.count);
  result.set_nan_mismatch_count(stats.nan_mismatches);
  result.set_infinity_mismatch_count(stats.nonfinite_mismatches.count - stats.nan_mismatches);

  for (int candidate = 0; candidate < scan.candidates(); ++candidate) {
    v1::ErrorStats& out = candidate == 0 ? *result.mutable_actual() : *result.mutable_baseline();
    FillErrorStats(scan, stats, candidate, out);
    if (is_layer_ && !scan.judged->is_integral() && out.has_rmse())
      out.set_relative_rmse(*RelativeRmse(scan, stats.candidates[candidate]));
  }
}

void Judgement::Describe(const DistributionStats& stats, v1::PrecisionResult& result) const {
  CountElements(stats.counts[0], result);
  result.set_nonfinite_count(stats.nonfinite_counts[0]);
  if (stats.nonfinite_counts[1] == 0) {
    result.set_nonfinite_mismatch_count(stats.nonfinite_counts[0]);
  }
}

void Judgement::Describe(const SelectionStats& stats, v1::PrecisionResult& result) const {
  CountElements(Visible(stats), result);
  CountMismatches(std::min(rules_.mismatch_count(), result.element_count()), result);
}

void Judgement::Conclude(const Measured& measured, v1::PrecisionResult& result) {
  Judge(measured);
  if (const auto* const scan = std::get_if<ScanResult>(&measured)) Describe(scan->stats, result);
  if (const auto* const stats = std::get_if<DistributionStats>(&measured)) Describe(*stats, result);
  if (const auto* const stats = std::get_if<SelectionStats>(&measured)) Describe(*stats, result);
  for (Rule& rule : rules_.list()) {
    for (const Element& element : rule.samples)
      FillSample(plan_.scan, element, *rule.finding.add_samples());
    *result.add_findings() = std::move(rule.finding);
  }
  if (const Number used = ToleranceUsed()) result.set_tolerance_used(*used);
  *result.mutable_criteria() = criteria_;
  result.set_dtype(std::string(dtype_->name));
  if (plan_.annotate != nullptr) plan_.annotate(result);
  SetDims(plan_.scan.shape, *result.mutable_shape());
  SetVerdict(result);
}

void Judgement::AdviseOnNoise(v1::PrecisionResult& result) {
  for (const v1::Diagnosis::Cause& cause : result.diagnosis().causes()) {
    if (cause.kind() != "low_precision") return;
  }
  for (int i = 0; i < result.findings_size(); ++i)
    *result.mutable_findings(i)->mutable_note() += rules_.list()[i].advice_for_noise;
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
    const std::string& fault = result.joining().fault();
    result.set_summary(fmt::format("fails{}{}{}{}: {}", standard.empty() ? "" : " ", standard,
                                   fault.empty()                ? ""
                                   : fault.starts_with("from ") ? " "
                                                                : " in ",
                                   fault, Join(broken)));
  } else if (standard.empty()) {
    result.set_summary("not compared");
  } else if (result.has_tolerance_used()) {
    result.set_summary(fmt::format("passes {} with {} of the tolerance used", standard,
                                   Percent(result.tolerance_used())));
  } else {
    result.set_summary("passes " + standard);
  }
}

void DropDetails(v1::PrecisionResult& result) {
  // Clearing a field would keep its memory.
  const auto free = [](auto* field) { std::remove_pointer_t<decltype(field)>().Swap(field); };
  for (v1::Finding& finding : *result.mutable_findings()) {
    free(finding.mutable_samples());
    free(finding.mutable_parts());
  }
  if (result.has_actual()) free(result.mutable_actual()->mutable_small_value_errors());
  if (result.has_baseline()) free(result.mutable_baseline()->mutable_small_value_errors());
  if (result.has_diagnosis()) {
    result.mutable_diagnosis()->clear_heat_map();
    free(result.mutable_diagnosis()->mutable_axes());
  }
}

}  // namespace precision
