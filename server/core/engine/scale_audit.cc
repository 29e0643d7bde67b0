#include "server/core/engine/scale_audit.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <iterator>
#include <utility>

namespace precision {
namespace {

// The rules for choosing a scale that are in use give a block between these shares of the range.
constexpr float kLeastShare = 1.0F / 4;
constexpr float kMostShare = 4.0F / 3;
constexpr float kLeastShareIfFree = 2.0F / 3;

// Shares of the codes' range.
struct Fit {
  float span;   // From the block's least value to its greatest, with 0 taken in.
  float used;   // The same, or more if the codes are symmetric about the zero point.
  float reach;  // Of the range together with whatever is clipped.
  float step;   // What rounding to a code, and that of a zero point, may add to that.
  float size;   // The largest |golden / scale|, which is no share.
};

Fit FitOf(const ScaleLimits& limits, const ScaleAudit::Blocks& blocks, int64_t i) {
  const kernels::Codes& codes = limits.codes;
  const float peak = blocks.peaks[i];
  if (!limits.has_zero_points) {
    const float end = std::max(codes.greatest, -codes.least);
    return {peak / codes.greatest, peak / codes.greatest, peak / end, codes.whole ? 0.5F / end : 0,
            peak};
  }
  const float range = codes.greatest - codes.least;
  const float zero = blocks.zero_points[i];
  const float trough = blocks.troughs[i];
  if (peak == 0 && trough == 0) return {};  // A mask hides the block.
  const float up = std::max(codes.least + peak - zero, 0.0F);
  const float down = std::max(zero - (codes.greatest - trough), 0.0F);
  const bool symmetric = std::abs(2 * zero - codes.least - codes.greatest) <= 1;
  return {(up + down) / range, (symmetric ? 2 * std::max(up, down) : up + down) / range,
          (std::max(peak, range) + std::max(trough, range) - range) / range, 1 / range,
          std::max(up, down)};
}

void Append(const ScaleStats::Blocks& next, int max_samples, ScaleStats::Blocks& all) {
  if (next.count == 0) return;
  all.count += next.count;
  std::ranges::copy(next.first, std::back_inserter(all.first));
  std::ranges::sort(all.first, {}, &ScaleStats::Block::index);
  all.first.resize(std::min<size_t>(all.first.size(), max_samples));
}

}  // namespace

void ScaleStats::DropFloor(int max_samples) {
  for (const Fault fault : {kTooLarge, kLarge})
    Append(std::exchange(floored[fault], {}), max_samples, faulty[fault]);
}

void ScaleStats::Merge(ScaleStats next, int max_samples) {
  if (next.floor != floor) (next.floor < floor ? *this : next).DropFloor(max_samples);
  floor = std::min(floor, next.floor);
  for (size_t i = 0; i < faulty.size(); ++i) Append(next.faulty[i], max_samples, faulty[i]);
  for (size_t i = 0; i < floored.size(); ++i) Append(next.floored[i], max_samples, floored[i]);
  at_ends += next.at_ends;
  least_fitting = std::min(least_fitting, next.least_fitting);
  greatest_fitting = std::max(greatest_fitting, next.greatest_fitting);
}

void ScaleAudit::Blocks::Reset(int64_t count, bool has_zero_points) {
  peaks.assign(count, 0);
  scales.assign(count, 0);
  zero_points.assign(has_zero_points ? count : 0, 0);
  troughs.assign(has_zero_points ? count : 0, 0);
}

ScaleAudit::Part::Part(const ScaleAudit& audit, const Stretch& elements)
    : audit_(&audit), elements_(elements) {
  int64_t begin = INT64_MAX;
  int64_t end = 0;
  audit.map_.ForEachRun(elements.first, elements.count, [&](const BlockMap::Run& run) {
    begin = std::min(begin, run.block);
    end = std::max(end, run.block + run.blocks);
  });
  numbers_ = {begin, end - begin};
  blocks_.Reset(numbers_.count, audit.limits_.has_zero_points);
}

void ScaleAudit::Part::Add(const Stretch& elements, const Elements& values) {
  const auto raise = kernels::Ops<float>().raise_peaks;
  audit_->map_.ForEachRun(elements.first, elements.count, [&](const BlockMap::Run& run) {
    const int64_t place = run.block - numbers_.first;
    const auto take_first = [&](const float* from, std::vector<float>& to) {
      for (int i = 0; i < run.blocks; ++i) to[place + i] = from[run.at + i * run.width];
    };
    raise(values.peaks + run.at, run.width, run.blocks, &blocks_.peaks[place]);
    take_first(values.scales, blocks_.scales);
    if (values.zero_points == nullptr) return;
    raise(values.troughs + run.at, run.width, run.blocks, &blocks_.troughs[place]);
    take_first(values.zero_points, blocks_.zero_points);
  });
}

void ScaleAudit::Part::Finish() {
  const int64_t begin = audit_->map_.Begun(elements_.first);
  const int64_t end = audit_->map_.Finished(elements_.end());
  if (begin < end) audit_->Judge({begin, end - begin}, blocks_, begin - numbers_.first, stats_);
}

void ScaleAudit::Count(ScaleStats::Fault fault, const ScaleStats::Block& block,
                       ScaleStats& stats) const {
  const float size = std::abs(block.scale);
  const bool floored = fault <= ScaleStats::kLarge && size <= stats.floor;
  if (floored && size < stats.floor) {
    stats.DropFloor(max_samples_);
    stats.floor = size;
  }
  ScaleStats::Blocks& blocks = floored ? stats.floored[fault] : stats.faulty[fault];
  ++blocks.count;
  if (std::ssize(blocks.first) < max_samples_) blocks.first.push_back(block);
}

void ScaleAudit::Judge(const Stretch& numbers, const Blocks& blocks, int64_t at,
                       ScaleStats& stats) const {
  using enum ScaleStats::Fault;
  const float room = 1 + limits_.codes.slack;
  for (int64_t number = numbers.first; number < numbers.end(); ++number, ++at) {
    const float scale = blocks.scales[at];
    const float size = std::abs(scale);
    if (!std::isfinite(scale)) {
      if (blocks.peaks[at] == 1) Count(kNotANumber, {number, scale, NAN}, stats);
      continue;
    }
    if (!limits_.dynamic) continue;
    const Fit fit = FitOf(limits_, blocks, at);
    // The element rule judges what a scale of 0 stands for.
    if (!(fit.size * size > limits_.codes.atol)) continue;
    const bool at_bottom = size <= limits_.bottom;
    const bool is_free =
        limits_.free_float && !at_bottom && std::bit_cast<uint32_t>(size) << 9 != 0;
    if (fit.reach > kMostShare * room) {
      // A subnormal scale is rounded by up to a third.
      if (size < limits_.top && !(at_bottom && fit.reach <= 1.5F * kMostShare * room)) {
        Count(kTooSmall, {number, scale, fit.reach}, stats);
      } else {
        ++stats.at_ends;
      }
    } else if (fit.span * room < kLeastShare) {
      if (at_bottom) {
        ++stats.at_ends;
      } else {
        Count(kTooLarge, {number, scale, fit.span}, stats);
      }
    } else if (is_free && fit.reach > room * room + fit.step) {
      Count(kSmall, {number, scale, fit.reach}, stats);
    } else if (is_free && fit.used * room < kLeastShareIfFree) {
      Count(kLarge, {number, scale, fit.used}, stats);
    } else {
      stats.least_fitting = std::min(stats.least_fitting, size);
      stats.greatest_fitting = std::max(stats.greatest_fitting, size);
    }
  }
}

void ScaleAudit::Carry(const Part& part, int64_t first_open) {
  const Blocks& seen = part.blocks_;
  const int64_t end = std::min(part.numbers_.end(), first_open + map_.open());
  for (int64_t number = std::max(part.numbers_.first, first_open); number < end; ++number) {
    const int64_t from = number - part.numbers_.first;
    const int64_t to = number - first_open;
    const bool deeper = limits_.has_zero_points && seen.troughs[from] > open_.troughs[to];
    if (!deeper && !(seen.peaks[from] > open_.peaks[to])) continue;
    open_.peaks[to] = std::max(open_.peaks[to], seen.peaks[from]);
    open_.scales[to] = seen.scales[from];
    if (deeper) open_.troughs[to] = seen.troughs[from];
    if (limits_.has_zero_points) open_.zero_points[to] = seen.zero_points[from];
  }
}

void ScaleAudit::Merge(const Part& part) {
  if (open_.peaks.empty()) open_.Reset(map_.open(), limits_.has_zero_points);
  const int64_t open = map_.Finished(part.elements_.first);
  const int64_t fresh = map_.Begun(part.elements_.first);
  const int64_t finished = map_.Finished(part.elements_.end());
  if (open < fresh) Carry(part, open);
  if (finished < fresh) return;
  if (open < fresh) {
    Judge({open, map_.open()}, open_, 0, stats_);
    open_.Reset(map_.open(), limits_.has_zero_points);
  }
  stats_.Merge(part.stats_, max_samples_);
  Carry(part, finished);
}

}  // namespace precision
