#include "server/core/engine/rule_checker.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "server/core/engine/step_table.h"
#include "server/core/engine/torch_closeness.h"

namespace precision {
namespace {

using Kind = ElementRule::Kind;
using kernels::kMaskWords;
using kernels::kTileSize;

template <typename T>
constexpr std::array<T, kTileSize> kZeros = {};

void Raise(double& maximum, Wide value) { maximum = std::max(maximum, static_cast<double>(value)); }

}  // namespace

template <typename T>
RuleChecker<T>::RuleChecker(const ScanPlan& plan, const Hints& hints, Stats& stats)
    : plan_(plan),
      hints_(hints),
      stats_(stats),
      bound_(Narrow<T>(plan.rule.bound)),
      relative_(RelativeOf<T>(plan)),
      limit_(Narrow<T>(plan.rule.kind == Kind::kUlp ? std::floor(plan.rule.limit) + 1
                                                    : plan.rule.limit)) {
  stats_.max_used = hints.max_used;
  UpdateWatch();
}

template <typename T>
void RuleChecker<T>::UpdateWatch() {
  watch_ = plan_.rule.torch_arithmetic ? kernels::Bound<T>{} : bound_;
  if (plan_.rule.torch_arithmetic) return;
  const double used = plan_.rule.decides ? std::min(stats_.max_used, 1.0) : 1;
  // The margins cover the rounding of the scaled bound, in the normal and the subnormal range.
  const auto scale = static_cast<T>(used * (1 - 0x1p-18));
  watch_.rtol *= scale;
  watch_.atol = watch_.atol * scale - 4 * std::numeric_limits<T>::denorm_min();
  if (plan_.rule.narrow_arithmetic) {
    // Four roundings, of which one may be to a subnormal step, can narrow the bound this far.
    const auto epsilon = static_cast<T>(std::ldexp(1.0, -plan_.judged->grid.mantissa_bits));
    const auto step = static_cast<T>(epsilon * plan_.judged->least_normal());
    watch_.rtol = std::min(watch_.rtol, bound_.rtol * (1 - 3 * epsilon));
    watch_.atol = std::min(watch_.atol, bound_.atol * (1 - 3 * epsilon) - 2 * step);
  }
}

template <typename T>
void RuleChecker<T>::MarkOutside(const Tile<T>& tile, const ErrorMeter<T>* meter, TileMask& mask) {
  const int count = tile.padded();
  const T* difference = tile.difference(0);
  TileMask rounded = {};
  if (plan_.rule.accepts_rounded) {
    ops_.mark_rounded(tile.value(0), tile.golden(0), count, plan_.judged->grid, rounded.data());
    ops_.blank(difference, rounded.data(), count, 0, scratch_);
    difference = scratch_;
  }
  kernels::Excess<T> excess;
  if (meter != nullptr)
    excess = ops_.mark_outside(difference, tile.size(0), count, bound_, mask.data());
  // Only a share that is too large for T is worth the scalar loop, and only if it is a new record.
  const bool overflowed = std::isinf(excess.used) && bound_.atol > 0;
  if (overflowed &&
      stats_.max_used >= double{meter->errors().max_abs} / bound_.atol * (1 + 0x1p-20))
    excess.used = 0;
  if (meter != nullptr && !(overflowed && std::isinf(excess.used))) {
    stats_.max_used = std::max<double>(stats_.max_used, excess.used);
    stats_.needed_atol = std::max<double>(stats_.needed_atol, excess.atol);
    stats_.needed_rtol = std::max<double>(stats_.needed_rtol, excess.rtol);
    if (plan_.rule.narrow_arithmetic) {
      ops_.mark_outside_on_grid(difference, tile.size(0), count, bound_, plan_.judged->grid,
                                mask.data());
    }
  } else {
    for (int i = 0; i < tile.count(); ++i) {
      if (IsMarked(rounded, i) || IsMarked(tile.excluded(0), i)) continue;
      const ScalarError element(plan_, tile, 0, i);
      const Wide error = element.error();
      const Wide allowed = element.allowed(bound_);
      Raise(stats_.max_used, ScalarError<T>::Divide(error, allowed));
      if (error <= allowed) continue;
      Mark(mask, i);
      Raise(stats_.needed_atol, bound_.either ? error : error - (allowed - bound_.atol));
      Raise(stats_.needed_rtol, (bound_.either ? error : error - bound_.atol) / element.size());
    }
  }
  UpdateWatch();
}

template <typename T>
TileMask RuleChecker<T>::OutsideInTorch(const Tile<T>& tile) const {
  TileMask mask = {};
  for (int i = 0; i < tile.count(); ++i) {
    if (!IsMarked(tile.excluded(0), i) &&
        !IsCloseInTorch(*plan_.judged, plan_.rule.bound, tile.bytes(kActual, i),
                        tile.bytes(kGolden, i)))
      Mark(mask, i);
  }
  return mask;
}

template <typename T>
void RuleChecker<T>::MarkRelative(const Tile<T>& tile, const ErrorMeter<T>* meter,
                                  TileMask& mask) const {
  if (meter == nullptr) {
    for (int i = 0; i < tile.count(); ++i) {
      if (ScalarError(plan_, tile, 0, i).rel(relative_) >= limit_) Mark(mask, i);
    }
  } else {
    ops_.mark_magnitude_at_least(meter->relative_errors(), tile.padded(), limit_, mask.data());
  }
}

// Leaves the signed steps from g to a in scratch_.
template <typename T>
void RuleChecker<T>::CountSteps(const T* a, const T* g, int count) {
  const Dtype& dtype = *plan_.judged;
  if (dtype.is_integral()) return ops_.whole_steps(a, g, count, scratch_);
  if (!StepTable::Serves(dtype)) return ops_.ulp_steps(a, g, count, dtype.part().grid, scratch_);
  const StepTable& table = StepTable::Of(dtype);
  for (int i = 0; i < count; ++i) scratch_[i] = static_cast<T>(table.Step(a[i]) - table.Step(g[i]));
}

template <typename T>
void RuleChecker<T>::MarkUlp(const Tile<T>& tile, TileMask& mask) {
  const int count = tile.padded();
  if (plan_.judged->is_integral() && plan_.dtypes[kActual]->is_integral() &&
      plan_.dtypes[kGolden]->is_integral()) {
    std::copy_n(tile.difference(0), count, scratch_);
  } else {
    CountSteps(tile.value(0), tile.golden(0), count);
  }
  const T furthest = ops_.max_magnitude(scratch_, count);
  stats_.max_ulp = std::max<double>(stats_.max_ulp, furthest);
  for (size_t i = 0; i < kUlpHistogramEdges.size(); ++i) {
    const auto edge = static_cast<T>(kUlpHistogramEdges[i]);
    if (edge > furthest) break;
    const int at_least = edge <= -furthest ? count : ops_.count_at_least(scratch_, count, edge);
    // Excluded positions are 0 steps apart.
    stats_.ulp_at_least[i] += at_least - (edge <= 0 ? count - tile.included(0) : 0);
  }
  if (furthest >= limit_) ops_.mark_magnitude_at_least(scratch_, count, limit_, mask.data());
}

template <typename T>
void RuleChecker<T>::MarkBits(const Tile<T>& tile, TileMask& mask) const {
  const Dtype& dtype = *plan_.dtypes[kActual];
  const size_t bytes = dtype.bytes();
  const uint8_t* const a = tile.bytes(kActual);
  const uint8_t* const g = tile.bytes(kGolden);
  if (std::memcmp(a, g, bytes * tile.count()) == 0) return;
  const int whole = dtype.bits <= 64 ? tile.count() & ~63 : 0;
  kernels::MarkDifferent(a, g, whole, dtype.bits, mask.data());
  for (int i = whole; i < tile.count(); ++i) {
    if (dtype.bits < 8 ? ((a[i] ^ g[i]) & ((1 << dtype.bits) - 1)) != 0
                       : std::memcmp(a + i * bytes, g + i * bytes, bytes) != 0)
      Mark(mask, i);
  }
}

template <typename T>
Wide RuleChecker<T>::ErrorAt(const Tile<T>& tile, int i) const {
  if (plan_.rule.kind == Kind::kUlp) return std::abs(scratch_[i]);
  const ScalarError element(plan_, tile, 0, i);
  return plan_.rule.kind == Kind::kRelative ? element.rel(relative_) : element.error();
}

template <typename T>
TileMask RuleChecker<T>::Check(const Tile<T>& tile, const ErrorMeter<T>* meter,
                               NonfiniteMasks* nonfinite) {
  TileMask mask = {};
  switch (plan_.rule.kind) {
    case Kind::kBound:
      MarkOutside(tile, meter, mask);
      if (plan_.rule.torch_arithmetic) mask = OutsideInTorch(tile);
      break;
    case Kind::kRelative:
      MarkRelative(tile, meter, mask);
      break;
    case Kind::kUlp:
      MarkUlp(tile, mask);
      break;
    case Kind::kMetered:  // These have meters of their own.
    case Kind::kCodes:
      break;
    case Kind::kBits:
      MarkBits(tile, mask);
      for (int w = 0; nonfinite != nullptr && w < kMaskWords; ++w) {
        nonfinite->mismatches[w] = mask[w] & nonfinite->counted[w];
      }
      break;
  }
  mask = Without(mask, tile.excluded(0));
  AddOffenders(tile, mask, hints_.enough_mismatches, plan_.max_samples, stats_.mismatches,
               [&](int i) { return ErrorAt(tile, i); });
  return mask;
}

template <typename T>
void RuleChecker<T>::ProbeZeros(const Tile<T>& tile) {
  ZeroProbe& probe = stats_.zeros;
  if (hints_.zero_mismatches + probe.mismatches > plan_.rule.budget) return;
  const int count = tile.padded();
  const T* const zeros = kZeros<T>.data();
  const T* const golden = tile.size(0);
  const T largest = ops_.max_magnitude(golden, count);
  if (largest == 0) return;
  probe.max_abs = std::max<double>(probe.max_abs, largest);
  if (plan_.rule.kind == Kind::kBound && !plan_.probe_balance && largest <= bound_.atol) return;
  if (plan_.probe_balance || plan_.rule.kind == Kind::kRelative) {
    constexpr kernels::Encoding kOwn = kernels::kOwnEncoding<T>;
    const auto measure = ops_.find_measure(kOwn, kOwn, relative_, kernels::Extra::kNone);
    probe.sum_balance +=
        measure(AsBytes(zeros), AsBytes(golden), count, relative_, bound_, scratch_).sum_balance;
  }
  TileMask mask = {};
  if (plan_.rule.kind == Kind::kUlp) CountSteps(zeros, golden, count);
  if (plan_.rule.kind == Kind::kUlp || plan_.rule.kind == Kind::kRelative) {
    ops_.mark_magnitude_at_least(scratch_, count, limit_, mask.data());
  } else {
    ops_.mark_outside(golden, golden, count, bound_, mask.data());
  }
  probe.mismatches += ops_.count_marked(mask.data());
}

template class RuleChecker<float>;
template class RuleChecker<double>;

}  // namespace precision
