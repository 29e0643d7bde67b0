#include "server/core/engine/stats.h"

#include <algorithm>

namespace precision {
namespace {

void MergeOffenders(Offenders& all, const Offenders& next, size_t max_samples) {
  all.count += next.count;
  for (const Element& element : next.first) {
    if (all.first.size() < max_samples) all.first.push_back(element);
  }
}

template <typename Array>
void AddEach(Array& sums, const Array& terms) {
  for (size_t i = 0; i < sums.size(); ++i) sums[i] += terms[i];
}

void MergeCandidate(CandidateStats& all, const CandidateStats& next) {
  all.count += next.count;
  all.rel_count += next.rel_count;
  all.sum_abs += next.sum_abs;
  all.sum_squares += next.sum_squares;
  all.sum_rel += next.sum_rel;
  all.sum_balance += next.sum_balance;
  all.golden_squares += next.golden_squares;
  all.worst_abs.KeepWorse(next.worst_abs);
  all.worst_rel.KeepWorse(next.worst_rel);
  all.worst_small.KeepWorse(next.worst_small);
  MergeOffenders(all.small_errors, next.small_errors, kSmallErrorSamples);
  AddEach(all.rel_at_least, next.rel_at_least);
}

void MergeTiles(std::vector<TileSample>& all, std::vector<TileSample>& next, size_t keep) {
  if (next.empty()) return;
  std::ranges::move(next, std::back_inserter(all));
  std::ranges::sort(all, {}, &TileSample::priority);
  if (all.size() > keep) all.resize(keep);
}

uint64_t PriorityToBeat(const std::vector<TileSample>& kept, size_t keep) {
  return kept.size() < keep ? UINT64_MAX : kept.back().priority;
}

}  // namespace

void Stats::Merge(Stats&& next, size_t max_samples) {
  MergeCandidate(candidates[0], next.candidates[0]);
  MergeCandidate(candidates[1], next.candidates[1]);
  MergeOffenders(mismatches, next.mismatches, max_samples);
  max_used = std::max(max_used, next.max_used);
  needed_atol = std::max(needed_atol, next.needed_atol);
  needed_rtol = std::max(needed_rtol, next.needed_rtol);
  hidden_count += next.hidden_count;
  nan_mismatches += next.nan_mismatches;
  failing_tile_elements += next.failing_tile_elements;
  nonfinite_count += next.nonfinite_count;
  golden_nonfinite_count += next.golden_nonfinite_count;
  infinite_against_finite += next.infinite_against_finite;
  MergeOffenders(nonfinite_mismatches, next.nonfinite_mismatches, max_samples);
  MergeOffenders(nonfinite_unjudged, next.nonfinite_unjudged, max_samples);

  max_ulp = std::max(max_ulp, next.max_ulp);
  AddEach(ulp_at_least, next.ulp_at_least);
  zeros.mismatches += next.zeros.mismatches;
  zeros.max_abs = std::max(zeros.max_abs, next.zeros.max_abs);
  zeros.sum_balance += next.zeros.sum_balance;
  AddEach(order_free.sum, next.order_free.sum);
  AddEach(order_free.squares, next.order_free.squares);
  MergeTiles(failing_tiles, next.failing_tiles, kFailingTileSamples);
  MergeTiles(clean_tiles, next.clean_tiles, kCleanTileSamples);
}

Hints::Hints(const Stats& before, const ScanPlan& plan)
    : max_used(before.max_used),
      zero_mismatches(before.zeros.mismatches),
      enough_mismatches(before.mismatches.count >= plan.max_samples),
      enough_nonfinite(before.nonfinite_mismatches.count >= plan.max_samples),
      enough_unjudged(before.nonfinite_unjudged.count >= plan.max_samples),
      failing_priority(PriorityToBeat(before.failing_tiles, kFailingTileSamples)),
      clean_priority(PriorityToBeat(before.clean_tiles, kCleanTileSamples)) {
  for (int i = 0; i < 2; ++i) {
    const CandidateStats& candidate = before.candidates[i];
    worst[i] = {candidate.worst_abs.error, candidate.worst_rel.error, candidate.worst_small.error};
    enough_small_errors[i] = candidate.small_errors.first.size() >= kSmallErrorSamples;
  }
}

}  // namespace precision
