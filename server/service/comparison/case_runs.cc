#include "server/service/comparison/case_runs.h"

#include <algorithm>
#include <set>

#include "server/core/report/presentation.h"
#include "server/service/drift/chance.h"

namespace precision {
namespace {

void AddRun(const v1::CheckReport& report, int number, bool passed, const std::string& summary,
            OutputRuns& runs) {
  if (!passed || !runs.failed) {
    static_cast<Witness&>(runs) = Witness::Of(report, summary);
    runs.is_trial = !report.subject().search_id().empty();
    runs.found_by_search = report.subject().found_by_search();
  }
  runs.failed = runs.failed || !passed;
  runs.number = number;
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

// How many findings only one of them has.
double Distance(const SearchRuns& one, const SearchRuns& other) {
  const auto shared = std::ranges::count_if(
      one.found, [&](const auto& found) { return other.Find(found.finding.key()) != nullptr; });
  return static_cast<double>(std::ssize(one.found) + std::ssize(other.found) - 2 * shared);
}

// For each of `few`, in order, the one of `many` that makes them most alike.
template <typename Runs>
std::vector<size_t> Align(const std::vector<const Runs*>& few,
                          const std::vector<const Runs*>& many) {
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

template <typename Runs>
std::vector<const Runs*> Listed(const std::map<int, Runs>& checks) {
  std::vector<const Runs*> runs;
  runs.reserve(checks.size());
  for (const auto& [number, one] : checks) runs.push_back(&one);
  return runs;
}

// Each of the head's with the base's that it goes with, or with null.
template <typename Runs>
std::vector<std::pair<const Runs*, const Runs*>> PairUp(const std::map<int, Runs>& base,
                                                        const std::map<int, Runs>& head,
                                                        bool renumbered) {
  std::vector<std::pair<const Runs*, const Runs*>> pairs;
  pairs.reserve(head.size());
  for (const auto& [number, runs] : head)
    pairs.emplace_back(!renumbered && base.contains(number) ? &base.at(number) : nullptr, &runs);
  if (!renumbered) return pairs;
  const std::vector<const Runs*> ours = Listed(head);
  const std::vector<const Runs*> theirs = Listed(base);
  const bool grew = ours.size() >= theirs.size();
  const std::vector<size_t> places = grew ? Align(theirs, ours) : Align(ours, theirs);
  for (size_t i = 0; i < places.size(); ++i)
    pairs[grew ? places[i] : i].first = theirs[grew ? i : places[i]];
  return pairs;
}

}  // namespace

void CaseRuns::Add(const v1::CheckReport& report, int number, bool stale) {
  if (report.expected() && !report.has_search()) {
    expected_.insert(number);
    return;
  }
  if (!stale) last_number_ = std::max(last_number_, number);
  if (report.has_search()) {
    searches_[number].number = number;
    return searches_[number].Add(report, stale);
  }
  // Its search has the finding.
  if (report.subject().found_by_search() && !report.subject().search_id().empty()) return;
  const bool unjudged = report.verdict() == v1::VERDICT_ERROR;
  const bool dropped_failure =
      report.verdict() == v1::VERDICT_FAIL &&
      std::ranges::count(report.results(), v1::VERDICT_FAIL, &v1::PrecisionResult::verdict) == 0;
  const bool as_a_whole = report.subject().found_by_search() || IsCrash(report);
  if (!stale &&
      (unjudged || dropped_failure || (as_a_whole && report.verdict() != v1::VERDICT_PASS)))
    AddRun(report, number, false, Headline(report), outputs_[{}][number]);
  for (int i = 0; i < report.results_size() && !as_a_whole; ++i) {
    const v1::PrecisionResult& result = report.results(i);
    const bool passed = result.verdict() == v1::VERDICT_PASS;
    if (result.verdict() == v1::VERDICT_ERROR || (passed && !result.has_criteria())) continue;
    const auto [entry, added] = outputs_[{result.output(), TypeText(result)}].try_emplace(number);
    OutputRuns& runs = entry->second;
    if (added) {
      runs.name = result.output();
      runs.type = TypeText(result);
      runs.position = i;
      runs.is_stale = stale;
    }
    if (stale && !runs.is_stale) continue;
    AddRun(report, number, passed, result.summary(), runs);
    AddFigures(result, runs);
    runs.diverges_first =
        runs.diverges_first || (!passed && result.output() == report.divergence().output());
    runs.criteria = result.criteria();
    runs.series = SeriesKey(report.subject(), result, result.output());
  }
}

bool CaseRuns::Expects(int number) const {
  const bool ended_its_test = !expected_.empty() && *expected_.rbegin() > last_number_;
  return expected_.contains(number) || (ended_its_test && number > *expected_.rbegin());
}

bool CaseRuns::Lacks(const CaseRuns& head) const {
  const auto is_unsettled = [&](const auto& one) {
    return !searches_.contains(one.first) || !searches_.at(one.first).conclusive;
  };
  return std::ranges::any_of(head.searches_, is_unsettled) ||
         std::ranges::any_of(head.outputs_, [&](const auto& one) {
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
    static const Checks kNone;
    const auto found = base.outputs_.find(key);
    for (const Pair& pair :
         PairUp(found != base.outputs_.end() ? found->second : kNone, checks, renumbered)) {
      pairs.push_back(pair);
      matched.insert(pair.first);
    }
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

std::vector<CaseRuns::SearchPair> CaseRuns::MatchSearches(const CaseRuns& base,
                                                          const CaseRuns& head) {
  // A test that a search has ended has lost its later checks, but the others have their numbers.
  const auto& shorter = (base.last_number_ < head.last_number_ ? base : head).searches_;
  const bool cut_short = !shorter.empty() && shorter.rbegin()->second.raised;
  std::vector<SearchPair> pairs =
      PairUp(base.searches_, head.searches_, base.last_number_ != head.last_number_ && !cut_short);
  for (const auto& [number, runs] : base.searches_) {
    if (!runs.is_stale && std::ranges::count(pairs, &runs, &SearchPair::first) == 0)
      pairs.emplace_back(&runs, nullptr);
  }
  return pairs;
}

}  // namespace precision
