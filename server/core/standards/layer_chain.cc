#include "server/core/standards/layer_chain.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>
#include <utility>

#include "server/core/base/numbers.h"
#include "server/core/base/text.h"
#include "server/core/base/wording.h"
#include "server/core/standards/judgement.h"

namespace precision {
namespace {

using Finding = v1::Finding;
using Result = v1::PrecisionResult;

const Dtype& JudgedAs(const Result& result) { return DtypeNamed(result.criteria().judge_as()); }
bool HoldsIntegers(const Result& result) {
  return IsLayer(result) && JudgedAs(result).is_integral();
}
const Finding* Find(const Result& result, std::string_view rule) {
  const auto found = std::ranges::find(result.findings(), rule, &Finding::rule);
  return found == result.findings().end() ? nullptr : &*found;
}
bool HasBaseline(const Result& result) { return result.baseline().has_relative_rmse(); }
// Whether it is sound there, and so takes the place of the outputs before.
bool HeedsBaseline(const Result& result) { return Find(result, "over_baseline") != nullptr; }
// An actual with no golden is no link of the chain.
bool IsLink(const Result& result) {
  return result.has_criteria() || result.verdict() != v1::VERDICT_PASS;
}

Number ErrorOf(const Result& result) {
  const Finding* const finding = IsLayer(result) ? Find(result, "max_error") : nullptr;
  return finding != nullptr && finding->has_observed() ? Number(finding->observed()) : std::nullopt;
}

double GrowthLimit(const Result& result, double largest) {
  return result.criteria().params().at("growth") * std::max(largest, LeastError(JudgedAs(result)));
}

// msprobe's names: "CALL.input.0", "CALL.parameters.weight" and "CALL.output.0".
constexpr std::string_view kInput = ".input.";
constexpr std::string_view kKeyword = ".kwargs.";
constexpr std::string_view kParameter = ".parameters.";
constexpr std::string_view kOutput = ".output.";

std::pair<std::string_view, std::string_view> CallAndPart(std::string_view name) {
  const size_t call = std::min(name.rfind(".forward."), name.rfind(".backward."));
  for (const std::string_view part : {kParameter, kInput, kKeyword, kOutput}) {
    const size_t at = name.find(part, call == std::string_view::npos ? 0 : call);
    if (at != std::string_view::npos && call != std::string_view::npos)
      return {name.substr(0, at), part};
  }
  return {};
}

bool IsParameter(const Result& result) { return CallAndPart(result.output()).second == kParameter; }

// Whether later outputs inherit its error.
bool Carries(const Result& result) {
  return result.actual().has_relative_rmse() && !IsParameter(result);
}

Finding& AddFinding(Result& result, const char* rule, Finding::Outcome outcome, std::string note) {
  Finding& finding = *result.add_findings();
  finding.set_rule(rule);
  finding.set_outcome(outcome);
  finding.set_note(std::move(note));
  return finding;
}

// Of a jump in the error that the baseline makes too.
void WarnOfBaseline(Result& result, double error, double growth_limit) {
  if (error <= growth_limit || result.verdict() != v1::VERDICT_PASS) return;
  const bool copy = result.actual().rmse() == result.baseline().rmse() &&
                    result.actual().error_balance() == result.baseline().error_balance();
  if (!copy && error <= kPoorBaseline) return;
  AddFinding(result, copy ? "baseline_is_actual" : "baseline_poor", Finding::OUTCOME_ADVISORY,
             fmt::format("the error jumps to {} here, which passes only because the baseline {}",
                         Brief(error), copy ? "has the very same" : "is about as far off"))
      .set_blind(true);
}

// `largest` is of the outputs before it. A parameter owes them nothing.
void JudgeGrowth(Result& result, double largest, bool all_exact) {
  if (HoldsIntegers(result) && result.mismatch_count() > 0) {
    AddFinding(result, "integers",
               all_exact ? Finding::OUTCOME_VIOLATED : Finding::OUTCOME_ADVISORY,
               fmt::format("{} of {} {}, {}", result.mismatch_count(), result.element_count(),
                           Agreeing(result.mismatch_count(), "differ"),
                           all_exact ? "though everything before them agrees exactly"
                                     : "which the rounding before them may explain"));
  } else if (result.actual().has_relative_rmse()) {
    const double error = *ErrorOf(result);
    const double limit = GrowthLimit(result, IsParameter(result) ? 0 : largest);
    if (HeedsBaseline(result)) return WarnOfBaseline(result, error, limit);
    Finding& finding = AddFinding(
        result, "growth", error <= limit ? Finding::OUTCOME_MET : Finding::OUTCOME_VIOLATED,
        error <= limit ? ""
        : largest == 0 || IsParameter(result)
            ? "rounding to its dtype explains less"
            : fmt::format("the largest error before it is {}", Brief(largest)));
    finding.set_observed(error);
    finding.set_limit(limit);
    result.set_tolerance_used(std::max(result.tolerance_used(), error / limit));
  } else {
    return;
  }
  SetVerdict(result);
}

void JudgeInTurn(const std::vector<Result*>& links) {
  double largest = 0;
  bool all_exact = true;
  for (Result* const result : links) {
    if (!IsIsolated(*result)) JudgeGrowth(*result, largest, all_exact);
    if (Carries(*result) && result->verdict() == v1::VERDICT_PASS)
      largest = std::max(largest, *ErrorOf(*result));
    all_exact = all_exact && result->actual().max_abs_error() == 0;
  }
}

std::string DescribeCall(const Result& first, const std::vector<Result*>& links) {
  const auto [call, part] = CallAndPart(first.output());
  if (part == kParameter) return "this is a parameter: the weights differ";
  if (part == kInput || part == kKeyword)
    return "this is an input, so the fault lies in what ran before the call and was not dumped";
  if (part != kOutput) return "";
  int inputs = 0;
  int parameters = 0;
  std::vector<std::string> differing;
  for (const Result* const link : links) {
    const auto [its_call, its_part] = CallAndPart(link->output());
    if (its_call != call || its_part == kOutput || link->verdict() == v1::VERDICT_ERROR) continue;
    ++(its_part == kParameter ? parameters : inputs);
    if (link->verdict() == v1::VERDICT_FAIL)
      differing.push_back(link->output().substr(call.size() + 1));
  }
  if (!differing.empty()) {
    const bool weights = differing[0].starts_with(kParameter.substr(1));
    return fmt::format("the call's {} differ: {}", weights ? "weights" : "inputs", Join(differing));
  }
  if (inputs == 0) return parameters > 0 ? "the call's weights agree" : "";
  return fmt::format("the call's inputs {}agree, so the fault is in the call itself",
                     parameters > 0 ? "and weights " : "");
}

void MarkDownstream(Result& result) {
  if (result.verdict() == v1::VERDICT_ERROR || !result.has_criteria()) return;
  AddFinding(result, "downstream", Finding::OUTCOME_VIOLATED, "");
  for (Finding& finding : *result.mutable_findings()) finding.set_blind(false);
  result.set_verdict(v1::VERDICT_FAIL);
  result.clear_tolerance_used();
  result.set_summary("downstream of the first divergence");
}

void FillCurve(const std::vector<Result*>& links, const Result* first, v1::Curve& curve) {
  const bool baseline =
      std::ranges::any_of(links, [](const Result* link) { return HasBaseline(*link); });
  bool downstream = false;
  for (const Result* const link : links) {
    curve.add_outputs(link->output());
    curve.add_states(link->verdict() == v1::VERDICT_ERROR  ? v1::Curve::STATE_NOT_JUDGED
                     : downstream                          ? v1::Curve::STATE_DOWNSTREAM
                     : link->verdict() == v1::VERDICT_FAIL ? v1::Curve::STATE_DIVERGES
                                                           : v1::Curve::STATE_GOOD);
    curve.add_errors(static_cast<float>(ErrorOf(*link).value_or(NAN)));
    if (baseline)
      curve.add_baseline_errors(
          HasBaseline(*link) ? static_cast<float>(link->baseline().relative_rmse()) : NAN);
    downstream = downstream || link == first;
  }
}

// Empty unless the divergence comes straight after a few integers that rounding may have flipped.
std::string DescribeFlips(const std::vector<Result*>& links,
                          std::vector<Result*>::const_iterator first) {
  // What a router hands on passes through its experts and their activations.
  constexpr ptrdiff_t kReach = 8;
  for (auto link = first; link != links.begin() && first - link < kReach;) {
    const Result& result = **--link;
    if (!HoldsIntegers(result) || result.mismatch_count() == 0 ||
        result.verdict() != v1::VERDICT_PASS)
      continue;
    return fmt::format(
        "it begins where {} of the {} of \"{}\" {}, as when a near tie sends a token "
        "to another expert, so the port may be right. To tell, record it with follow=, and check "
        "it "
        "with isolated=1",
        result.mismatch_count(), Counted(result.element_count(), "integer"), result.output(),
        Agreeing(result.mismatch_count(), "differ"));
  }
  return "";
}

// The links from `known` on have no place in the order.
void NameFirst(const std::vector<Result*>& links, std::vector<Result*>::const_iterator first,
               size_t known, v1::Divergence& divergence) {
  divergence.set_output((*first)->output());
  if (const Number error = ErrorOf(**first)) divergence.set_error(*error);
  std::vector<std::string> notes = {DescribeCall(**first, links), DescribeFlips(links, first)};
  int unjudged = 0;
  for (auto link = links.begin(); link != first; ++link) {
    unjudged += (*link)->verdict() == v1::VERDICT_ERROR ? 1 : 0;
    const std::string_view part = CallAndPart((*link)->output()).second;
    if ((*link)->verdict() != v1::VERDICT_PASS || !(part.empty() || part == kOutput)) continue;
    divergence.set_last_good_output((*link)->output());
    divergence.clear_last_good_error();
    if (const Number error = ErrorOf(**link)) divergence.set_last_good_error(*error);
  }
  if (unjudged > 0)
    notes.push_back(fmt::format("{} before it could not be judged", Counted(unjudged, "output")));
  const auto unplaced =
      std::find_if(links.begin() + static_cast<ptrdiff_t>(known), links.end(),
                   [](const Result* link) { return link->verdict() == v1::VERDICT_FAIL; });
  if (unplaced != links.end()) {
    notes.push_back(fmt::format("\"{}\" diverges too, and may have run earlier: the order lacks it",
                                (*unplaced)->output()));
  }
  std::erase(notes, "");
  divergence.set_note(Join(notes, "; "));
  for (auto link = first + 1; link != links.end(); ++link) MarkDownstream(**link);
}

void ConcludeIsolated(const std::vector<Result*>& links, v1::CheckReport& report) {
  FillCurve(links, nullptr, *report.mutable_curve());
  const auto first = std::ranges::find(links, v1::VERDICT_FAIL, &Result::verdict);
  if (first == links.end()) return;
  v1::Divergence& divergence = *report.mutable_divergence();
  divergence.set_isolated(true);
  divergence.set_output((*first)->output());
  if (const Number error = ErrorOf(**first)) divergence.set_error(*error);
  const auto failed = std::ranges::count(links, v1::VERDICT_FAIL, &Result::verdict);
  if (failed > 2 && 2 * failed > links.end() - first) {
    divergence.set_note(
        "most outputs from the first of them on fail, as they do if the port was recorded without "
        "follow=");
  }
}

}  // namespace

bool IsLayer(const Result& result) { return result.criteria().standard() == kLayers; }

bool IsIsolated(const Result& result) {
  const auto found = result.criteria().params().find(std::string(kIsolated));
  return IsLayer(result) && found != result.criteria().params().end() && found->second != 0;
}

bool DivergenceFilter::MayBeFirst(const Place& place, const Result& result) {
  if (IsIsolated(result)) return result.verdict() == v1::VERDICT_FAIL;
  if (!place.known) return false;
  const Lock lock(mutex_);
  double largest = 0;
  for (const Record& record : records_) {
    if (record.place.key < place.key) largest = std::max(largest, record.error);
  }
  if (std::isinf(largest)) return false;
  const bool failed = result.verdict() == v1::VERDICT_FAIL;
  const double error = ErrorOf(result).value_or(0);
  // Close records would add little, and there could be thousands.
  if (failed || (Carries(result) && error > 1.25 * largest))
    records_.push_back({place, failed ? INFINITY : error});
  if (failed || HoldsIntegers(result)) return failed || error > 0;
  return !HeedsBaseline(result) && error > GrowthLimit(result, IsParameter(result) ? 0 : largest);
}

void ConcludeLayers(std::vector<PlacedResult>& results, v1::CheckReport& report) {
  std::ranges::stable_sort(results, {}, [](const PlacedResult& one) {
    return std::pair(!one.place.known, one.place.key);
  });
  std::vector<Result*> links;
  size_t known = 0;
  for (const auto& [result, place] : results) {
    if (!IsLink(*result)) continue;
    links.push_back(result.get());
    known += place.known ? 1 : 0;
  }
  if (std::ranges::all_of(links,
                          [](const Result* link) { return !IsLayer(*link) || IsIsolated(*link); }))
    return ConcludeIsolated(links, report);
  // Whatever the true order, a right model's errors have no jump when they are sorted either.
  std::vector<Result*> turns = links;
  std::stable_sort(turns.begin() + static_cast<ptrdiff_t>(known), turns.end(),
                   [](const Result* one, const Result* other) {
                     return std::pair(HoldsIntegers(*one), ErrorOf(*one)) <
                            std::pair(HoldsIntegers(*other), ErrorOf(*other));
                   });
  JudgeInTurn(turns);

  const auto first = std::ranges::find(links, v1::VERDICT_FAIL, &Result::verdict);
  const bool named = first - links.begin() < static_cast<ptrdiff_t>(known);
  const std::string advice = fmt::format(
      "the order in which {} outputs ran is unknown; list the names with --order, or save a dict "
      "with torch.save or np.savez",
      known == 0 ? "the" : std::to_string(links.size() - known));
  FillCurve(links, named ? *first : nullptr, *report.mutable_curve());
  if (named) {
    NameFirst(links, first, known, *report.mutable_divergence());
  } else if (first != links.end()) {
    report.mutable_divergence()->set_order_unknown(true);
    report.mutable_divergence()->set_note(advice);
  } else if (known < links.size() && report.curve().baseline_errors().empty()) {
    AddFinding(*links[known], "order_unknown", Finding::OUTCOME_ADVISORY,
               "a jump in the error can go unseen, as " + advice)
        .set_blind(true);
  }
  for (Result* const link : links) {
    if (!IsLayer(*link) || (named && link == *first)) continue;
    DropDetails(*link);
    link->clear_diagnosis();
    if (link->verdict() != v1::VERDICT_PASS || !link->has_joining()) continue;
    link->mutable_joining()->clear_fault();
    link->mutable_joining()->clear_wrong_parts();
  }
}

}  // namespace precision
