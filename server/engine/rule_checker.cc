#include "server/engine/rule_checker.h"

#include <cstring>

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
  if (plan.rule.kind == Kind::kUlp) rounding_.emplace(*plan.rule.grid);
  stats_.max_used = hints.max_used;
  UpdateWatch();
}

template <typename T>
void RuleChecker<T>::UpdateWatch() {
  watch_ = bound_;
  const double used = plan_.rule.decides ? std::min(stats_.max_used, 1.0) : 1;
  // The margins cover the rounding of the scaled bound, in the normal and the subnormal range.
  const auto scale = static_cast<T>(used * (1 - 0x1p-18));
  watch_.rtol *= scale;
  watch_.atol = watch_.atol * scale - 4 * std::numeric_limits<T>::denorm_min();
  watch_.either = bound_.either && watch_.atol > 0;
}

template <typename T>
void RuleChecker<T>::MarkOutside(const Tile<T>& tile, const DeviceMeter<T>* meter, TileMask& mask) {
  if (meter != nullptr) {
    const kernels::Excess<T> excess =
        ops_.mark_outside(tile.value(0), tile.golden(0), tile.padded(), bound_, mask.data());
    stats_.max_used = std::max<double>(stats_.max_used, excess.used);
    stats_.needed_atol = std::max<double>(stats_.needed_atol, excess.atol);
    stats_.needed_rtol = std::max<double>(stats_.needed_rtol, excess.rtol);
  } else {
    for (int i = 0; i < tile.count(); ++i) {
      const Careful element(plan_, tile, 0, i);
      const Wide error = element.error();
      const Wide allowed = element.allowed(bound_);
      Raise(stats_.max_used, Careful<T>::Divide(error, allowed));
      if (error <= allowed) continue;
      Mark(mask, i);
      Raise(stats_.needed_atol, bound_.either ? error : error - (allowed - bound_.atol));
      Raise(stats_.needed_rtol, (bound_.either ? error : error - bound_.atol) / element.size());
    }
  }
  UpdateWatch();
}

template <typename T>
void RuleChecker<T>::MarkRelative(const Tile<T>& tile, const DeviceMeter<T>* meter,
                                  TileMask& mask) const {
  if (meter == nullptr) {
    for (int i = 0; i < tile.count(); ++i) {
      if (Careful(plan_, tile, 0, i).rel(relative_) >= limit_) Mark(mask, i);
    }
  } else {
    ops_.mark_magnitude_at_least(meter->relative_errors(), tile.padded(), limit_, mask.data());
  }
}

// Leaves the signed steps from g to a in scratch_.
template <typename T>
void RuleChecker<T>::CountSteps(const T* a, const T* g, int count) {
  const Dtype& grid = *plan_.rule.grid;
  if (grid.is_float() && grid.table.empty()) {
    ops_.ulp_steps(a, g, count, grid.grid, scratch_);
    return;
  }
  for (int i = 0; i < count; ++i) {
    scratch_[i] = a[i] == g[i] ? 0 : static_cast<T>(rounding_->Step(a[i]) - rounding_->Step(g[i]));
  }
}

template <typename T>
void RuleChecker<T>::MarkUlp(const Tile<T>& tile, bool measured, TileMask& mask) {
  const int count = tile.padded();
  CountSteps(tile.value(0), tile.golden(0), count);
  const Dtype& actual = *plan_.dtypes[kActual];
  const Dtype& golden = *plan_.dtypes[kGolden];
  if (!measured && actual.is_integral() && golden.is_integral()) {
    for (int i = 0; i < tile.count(); ++i) {
      scratch_[i] = static_cast<T>(rounding_->Step(actual.Real(tile.bytes(kActual, i))) -
                                   rounding_->Step(golden.Real(tile.bytes(kGolden, i))));
    }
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
  const auto compare = [&]<typename Word>(Word significant) {
    for (int i = 0; i < tile.count(); ++i) {
      Word x;
      Word y;
      std::memcpy(&x, a + i * sizeof x, sizeof x);
      std::memcpy(&y, g + i * sizeof y, sizeof y);
      mask[i / 64] |= static_cast<uint64_t>(((x ^ y) & significant) != 0) << (i % 64);
    }
  };
  if (bytes == 1) compare(static_cast<uint8_t>(dtype.bits == 4 ? 0x0F : 0xFF));
  if (bytes == 2) compare(uint16_t{0xFFFF});
  if (bytes == 4) compare(~uint32_t{0});
  if (bytes == 8) compare(~uint64_t{0});
  if (bytes == 16) compare(~__uint128_t{0});
}

template <typename T>
Wide RuleChecker<T>::ErrorAt(const Tile<T>& tile, int i) const {
  if (plan_.rule.kind == Kind::kUlp) return std::abs(scratch_[i]);
  const Careful element(plan_, tile, 0, i);
  return plan_.rule.kind == Kind::kRelative ? element.rel(relative_) : element.error();
}

template <typename T>
TileMask RuleChecker<T>::Check(const Tile<T>& tile, const DeviceMeter<T>* meter,
                               NonfiniteMasks* nonfinite) {
  TileMask mask = {};
  switch (plan_.rule.kind) {
    case Kind::kBound:
      MarkOutside(tile, meter, mask);
      break;
    case Kind::kRelative:
      MarkRelative(tile, meter, mask);
      break;
    case Kind::kUlp:
      MarkUlp(tile, meter != nullptr, mask);
      break;
    case Kind::kBits:
      MarkBits(tile, mask);
      for (int w = 0; nonfinite != nullptr && w < kMaskWords; ++w) {
        nonfinite->mismatches[w] = mask[w] & nonfinite->counted[w];
      }
      break;
  }
  for (int w = 0; w < kMaskWords; ++w) mask[w] &= ~tile.excluded(0)[w];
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
  const T* golden = tile.golden(0);
  alignas(64) T moduli[kTileSize];
  if (tile.parts() == 2) {
    for (int i = 0; i < count; ++i) moduli[i] = std::hypot(golden[i], tile.golden(0, 1)[i]);
    golden = moduli;
  }
  const T largest = ops_.max_magnitude(golden, count);
  if (largest == 0) return;
  probe.max_abs = std::max<double>(probe.max_abs, largest);
  constexpr kernels::Encoding kOwn = kernels::kOwnEncoding<T>;
  const auto measure = ops_.find_measure(kOwn, kOwn, relative_, kernels::Extra::kWatch);
  probe.sum_balance +=
      measure(AsBytes(zeros), AsBytes(golden), count, relative_, bound_, scratch_).sum_balance;
  TileMask mask = {};
  if (plan_.rule.kind == Kind::kUlp) CountSteps(zeros, golden, count);
  if (plan_.rule.kind == Kind::kUlp || plan_.rule.kind == Kind::kRelative) {
    ops_.mark_magnitude_at_least(scratch_, count, limit_, mask.data());
  } else {
    ops_.mark_outside(zeros, golden, count, bound_, mask.data());
  }
  probe.mismatches += ops_.count_marked(mask.data());
}

template class RuleChecker<float>;
template class RuleChecker<double>;

}  // namespace precision
