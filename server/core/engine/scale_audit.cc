#include "server/core/engine/scale_audit.h"

#include <algorithm>

namespace precision {

ScaleAudit::Part::Part(const ScaleAudit& audit, const Stretch& elements)
    : audit_(&audit), elements_(elements) {
  int64_t begin = INT64_MAX;
  int64_t end = 0;
  audit.map_.ForEachRun(elements.first, elements.count, [&](const BlockMap::Run& run) {
    begin = std::min(begin, run.block);
    end = std::max(end, run.block + run.blocks);
  });
  blocks_ = {begin, end - begin};
  peaks_.resize(blocks_.count);
  scales_.resize(blocks_.count);
}

void ScaleAudit::Part::Add(const Stretch& elements, const float* sizes, const float* scales) {
  audit_->map_.ForEachRun(elements.first, elements.count, [&](const BlockMap::Run& run) {
    const int64_t place = run.block - blocks_.first;
    kernels::Ops<float>().raise_peaks(sizes + run.at, run.width, run.blocks, &peaks_[place]);
    for (int i = 0; i < run.blocks; ++i) scales_[place + i] = scales[run.at + i * run.width];
  });
}

void ScaleAudit::Part::Finish() {
  const int64_t begin = audit_->map_.Begun(elements_.first);
  const int64_t end = audit_->map_.Finished(elements_.end());
  if (begin < end) {
    audit_->Judge({begin, end - begin}, &peaks_[begin - blocks_.first],
                  &scales_[begin - blocks_.first], stats_);
  }
}

ScaleAudit::ScaleAudit(const ScanPlan& plan)
    : plan_(plan),
      limits_(*plan.scale_limits),
      map_(plan.shape, plan.quantisation->block),
      peaks_(map_.open()),
      scales_(map_.open()) {}

void ScaleAudit::Judge(const Stretch& blocks, const float* peaks, const float* scales,
                       ScaleStats& stats) const {
  for (int64_t i = 0; i < blocks.count; ++i) {
    const float peak = peaks[i];
    if (peak >= limits_.least && peak <= limits_.most) continue;
    // The element rule judges what a scale of 0 stands for.
    const float size = std::abs(scales[i]);
    if (!(peak * size > plan_.rule.codes.atol)) continue;
    // A subnormal scale is rounded by up to a third.
    const bool at_bottom = size <= limits_.bottom;
    if (peak < limits_.least ? at_bottom
                             : size >= limits_.top || (at_bottom && peak <= 1.5F * limits_.most))
      continue;
    ++(peak < limits_.least ? stats.too_large : stats.too_small);
    if (std::ssize(stats.first) < plan_.max_samples)
      stats.first.push_back({blocks.first + i, scales[i], peak});
  }
}

void ScaleAudit::Carry(const Part& part, int64_t first_open) {
  const int64_t end = std::min(part.blocks_.end(), first_open + map_.open());
  for (int64_t block = std::max(part.blocks_.first, first_open); block < end; ++block) {
    const float peak = part.peaks_[block - part.blocks_.first];
    if (!(peak > peaks_[block - first_open])) continue;
    peaks_[block - first_open] = peak;
    scales_[block - first_open] = part.scales_[block - part.blocks_.first];
  }
}

void ScaleAudit::Merge(const Part& part) {
  const int64_t open = map_.Finished(part.elements_.first);
  const int64_t fresh = map_.Begun(part.elements_.first);
  const int64_t finished = map_.Finished(part.elements_.end());
  if (open < fresh) Carry(part, open);
  if (finished < fresh) return;
  if (open < fresh) {
    Judge({open, map_.open()}, peaks_.data(), scales_.data(), stats_);
    std::ranges::fill(peaks_, 0);
  }
  stats_.too_large += part.stats_.too_large;
  stats_.too_small += part.stats_.too_small;
  for (const ScaleStats::Block& block : part.stats_.first) {
    if (std::ssize(stats_.first) < plan_.max_samples) stats_.first.push_back(block);
  }
  Carry(part, finished);
}

}  // namespace precision
