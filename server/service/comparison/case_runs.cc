#include "server/service/comparison/case_runs.h"

#include <algorithm>
#include <set>

#include "server/core/report/presentation.h"
#include "server/service/drift/chance.h"

namespace precision {
namespace {

using Runs = std::vector<const OutputRuns*>;

void AddRun(const v1::CheckReport& report, bool passed, const std::string& summary,
            OutputRuns& runs) {
  if (!passed || !runs.failed) {
    runs.report_id = report.report_id();
    runs.summary = summary;
  }
  runs.failed = runs.failed || !passed;
  runs.case_name = report.subject().case_name();
  runs.device = report.subject().device();
  runs.build = ColumnText(report.subject().build());
}

void AddFigures(const v1::PrecisionResult& result, OutputRuns& runs) {
  const auto raise = [&](size_t metric, bool present, double value) {
    if (present && !std::isnan(value))
      runs.figures[metric] = std::max(runs.figures[metric].value_or(0), value);
  };
  raise(0, result.actual().has_rmse(), result.actual().rmse());
  raise(1, result.has_tolerance_used(), result.tolerance_used());
  raise(2, result.actual().has_max_abs_error(), result.actual().max_abs_error());
  runs.roundings = std::max(runs.roundings, RoundingsOf(result));
  runs.mismatches = std::max(runs.mismatches, result.mismatch_count());
  runs.nonfinite = std::max(runs.nonfinite, result.nonfinite_mismatch_count());
  runs.elements = result.element_count();
  runs.hidden = std::max(runs.hidden, result.hidden_count());
}

double Distance(const OutputRuns& one, const OutputRuns& other) {
  constexpr double kFar = 20;
  return std::min(std::abs(LogOf(one.figures[0].value_or(0)) - LogOf(other.figures[0].value_or(0))),
                  kFar) +
         (one.failed != other.failed ? kFar : 0);
}

// For each of `few`, in order, the one of `many` that makes the errors most alike.
std::vector<size_t> Align(const Runs& few, const Runs& many) {
  // If the table would have more cells than this, the checks are paired from the first on.
  constexpr size_t kMostCells = 1 << 20;
  const size_t spare =
      few.size() * (many.size() - few.size()) > kMostCells ? 0 : many.size() - few.size();
  // The least cost of placing so many of `few` while passing over so many of `many`.
  std::vector<std::vector<double>> cost(few.size() + 1, std::vector<double>(spare + 1));
  for (size_t i = 1; i <= few.size(); ++i) {
    for (size_t skips = 0; skips <= spare; ++skips) {
      cost[i][skips] = cost[i - 1][skips] + Distance(*few[i - 1], *many[i - 1 + skips]);
      if (skips > 0) cost[i][skips] = std::min(cost[i][skips], cost[i][skips - 1]);
    }
  }
  std::vector<size_t> places(few.size());
  for (size_t i = few.size(), skips = spare; i > 0; --i) {
    while (skips > 0 && cost[i][skips] == cost[i][skips - 1]) --skips;
    places[i - 1] = i - 1 + skips;
  }
  return places;
}

Runs Listed(const std::map<int, OutputRuns>& checks) {
  Runs runs;
  for (const auto& [number, one] : checks) runs.push_back(&one);
  return runs;
}

}  // namespace

void CaseRuns::Add(const v1::CheckReport& report, int number, bool stale) {
  if (!stale) last_number_ = std::max(last_number_, number);
  const bool unjudged = report.verdict() == v1::VERDICT_ERROR;
  const bool dropped_failure =
      report.verdict() == v1::VERDICT_FAIL &&
      std::ranges::count(report.results(), v1::VERDICT_FAIL, &v1::PrecisionResult::verdict) == 0;
  const bool as_a_whole = report.subject().found_by_search() || IsCrash(report);
  if (!stale &&
      (unjudged || dropped_failure || (as_a_whole && report.verdict() != v1::VERDICT_PASS)))
    AddRun(report, false, Headline(report), outputs_[{}][number]);
  for (int i = 0; i < report.results_size() && !as_a_whole; ++i) {
    const v1::PrecisionResult& result = report.results(i);
    const bool passed = result.verdict() == v1::VERDICT_PASS;
    if (result.verdict() == v1::VERDICT_ERROR || (passed && !result.has_criteria())) continue;
    const auto [entry, added] = outputs_[{result.output(), TypeText(result)}].try_emplace(number);
    OutputRuns& runs = entry->second;
    if (added) runs = {result.output(), TypeText(result), i}, runs.is_stale = stale;
    if (stale && !runs.is_stale) continue;
    AddRun(report, passed, result.summary(), runs);
    AddFigures(result, runs);
    runs.diverges_first =
        runs.diverges_first || (!passed && result.output() == report.divergence().output());
    runs.criteria = result.criteria();
    runs.series = SeriesKey(report.subject(), result, result.output());
  }
}

bool CaseRuns::Lacks(const CaseRuns& head) const {
  return std::ranges::any_of(head.outputs_, [&](const auto& one) {
    const auto own = outputs_.find(one.first);
    return own == outputs_.end() || own->second.size() < one.second.size();
  });
}

std::vector<CaseRuns::Pair> CaseRuns::Match(const CaseRuns& base, const CaseRuns& head) {
  // A check that is put into a test, or taken out, renumbers those after it.
  const bool renumbered = base.last_number_ != head.last_number_;
  std::vector<Pair> pairs;
  std::set<const OutputRuns*> matched;
  for (const auto& [key, checks] : head.outputs_) {
    const Runs ours = Listed(checks);
    const size_t first = pairs.size();
    for (const OutputRuns* const one : ours) pairs.emplace_back(nullptr, one);
    const auto found = base.outputs_.find(key);
    if (found == base.outputs_.end()) continue;
    const Checks& before = found->second;
    if (renumbered) {
      const Runs theirs = Listed(before);
      const bool grew = ours.size() >= theirs.size();
      const std::vector<size_t> places = grew ? Align(theirs, ours) : Align(ours, theirs);
      for (size_t i = 0; i < places.size(); ++i)
        pairs[first + (grew ? places[i] : i)].first = theirs[grew ? i : places[i]];
    } else {
      size_t at = first;
      for (const auto& [number, runs] : checks)
        pairs[at++].first = before.contains(number) ? &before.at(number) : nullptr;
    }
    for (const Pair& pair : std::span(pairs).subspan(first)) matched.insert(pair.first);
  }
  for (const auto& [key, checks] : base.outputs_) {
    for (const auto& [number, runs] : checks) {
      if (!runs.is_stale && !matched.contains(&runs)) pairs.emplace_back(&runs, nullptr);
    }
  }
  std::ranges::stable_sort(pairs, {}, [](const Pair& pair) {
    return (pair.second != nullptr ? pair.second : pair.first)->position;
  });
  return pairs;
}

}  // namespace precision
