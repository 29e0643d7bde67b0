#include "server/engine/device_meter.h"

#include <type_traits>

namespace precision {
namespace {

// Below this, the squares of a tile's errors could underflow.
template <typename T>
constexpr double kTinyError = std::is_same_v<T, float> ? 0x1p-40 : 0x1p-480;
// Below this, the sums of a block's tiles fit a double.
constexpr double kHugeSum = 0x1p1000;
// Below this, integers and their differences are exact in a double.
constexpr double kHugeInteger = 0x1p52;

// The least T that is not below `value`, so that comparing in T equals comparing in double.
template <typename T>
T RoundUp(double value) {
  const auto narrow = static_cast<T>(value);
  return narrow < value ? std::nextafter(narrow, std::numeric_limits<T>::infinity()) : narrow;
}

}  // namespace

template <typename T>
DeviceMeter<T>::DeviceMeter(const ScanPlan& plan, const Hints& hints, int device,
                            DeviceStats& stats)
    : plan_(plan), hints_(hints), device_(device), stats_(stats), relative_(RelativeOf<T>(plan)) {
  const Dtype* const dtype = plan.dtypes[RoleOfDevice(device)];
  const Dtype& golden = *plan.dtypes[kGolden];
  wide_integers_ = dtype != nullptr && dtype->is_integral() && golden.is_integral() &&
                   std::max(dtype->bits, golden.bits) == 64;
  may_skip_equal_ =
      device == 0 && dtype == &golden && golden.is_integral() && golden.bits >= 8 &&
      !plan.small_values &&
      (plan.rule.kind == ElementRule::Kind::kBound || plan.rule.kind == ElementRule::Kind::kBits);
  const auto extra = device == 0 ? kernels::Extra::kWatch : kernels::Extra::kGoldenSquares;
  constexpr kernels::Encoding kOwn = kernels::kOwnEncoding<T>;
  measure_decoded_ = ops_.find_measure(kOwn, kOwn, relative_, extra);
  if (dtype != nullptr) {
    measure_bytes_ = ops_.find_measure(dtype->encoding, golden.encoding, relative_, extra);
  }
  if (plan.small_values) {
    for (const double edge : plan.small_values->histogram_edges) {
      edges_.at(edge_count_++) = RoundUp<T>(edge);
    }
  }
  for (const Measurand measurand : {kAbs, kRel, kSmall}) {
    leads_[measurand].error = hints.worst[device][measurand];
  }
}

// Integer outputs that pass are mostly identical, which leaves only the zeros to count.
template <typename T>
bool DeviceMeter<T>::MeasureIfEqual(const Tile<T>& tile) {
  if (tile.count() < kernels::kTileSize) return false;
  const int zeros = kernels::CountZerosIfEqual(tile.bytes(kActual), tile.bytes(kGolden),
                                               plan_.dtypes[kGolden]->bytes());
  errors_ = {.below_min_golden = relative_.shifted ? 0 : zeros};
  return zeros >= 0;
}

template <typename T>
bool DeviceMeter<T>::Measure(const Tile<T>& tile, const kernels::Bound<T>& watch) {
  if (tile.parts() == 2) return false;
  if (was_equal_ && MeasureIfEqual(tile)) return true;
  const int count = tile.padded();
  if (measure_bytes_ != nullptr && !tile.decoded() && count == tile.count()) {
    errors_ = measure_bytes_(tile.bytes(RoleOfDevice(device_)), tile.bytes(kGolden), count,
                             relative_, watch, rel_);
  } else {
    const T* const a = tile.value(device_);
    const T* const g = tile.golden(device_);
    if (wide_integers_ &&
        std::max(ops_.max_magnitude(a, count), ops_.max_magnitude(g, count)) >= kHugeInteger) {
      return false;
    }
    errors_ = measure_decoded_(AsBytes(a), AsBytes(g), count, relative_, watch, rel_);
  }
  was_equal_ = may_skip_equal_ && errors_.max_abs == 0;
  const double total =
      double{errors_.sum_abs} + errors_.sum_squares + errors_.sum_rel + errors_.golden_squares;
  return total < kHugeSum && (errors_.max_abs == 0 || errors_.max_abs >= kTinyError<T>);
}

template <typename T>
void DeviceMeter<T>::Offer(Measurand measurand, double error, int index) {
  if (error > leads_[measurand].error) leads_[measurand] = {error, index};
}

template <typename T>
void DeviceMeter<T>::Record(const Tile<T>& tile, int index, bool measured) {
  if (tile.included(device_) == 0) return;
  stats_.count += tile.included(device_);
  if (measured) {
    RecordMeasured(tile, index);
  } else {
    RecordCarefully(tile, index);
  }
}

template <typename T>
void DeviceMeter<T>::AddSmallErrors(const Tile<T>& tile, const TileMask& mask) {
  AddOffenders(tile, mask, hints_.enough_small_errors[device_], kSmallErrorSamples,
               stats_.small_errors,
               [&](int i) { return Careful(plan_, tile, device_, i).error(); });
}

template <typename T>
void DeviceMeter<T>::RecordMeasured(const Tile<T>& tile, int index) {
  const int count = tile.padded();
  const int included = tile.included(device_);
  // Excluded positions hold zeros, which the kernel counts among those below min_golden.
  const int with_rel = relative_.shifted ? included : count - errors_.below_min_golden;
  stats_.rel_count += with_rel;
  sum_abs_ += errors_.sum_abs;
  sum_squares_ += errors_.sum_squares;
  sum_rel_ += errors_.sum_rel;
  sum_balance_ += errors_.sum_balance;
  golden_squares_ += errors_.golden_squares;
  Offer(kAbs, errors_.max_abs, index);
  if (with_rel > 0) Offer(kRel, errors_.max_rel, index);
  if (!plan_.small_values) return;

  stats_.rel_at_least[0] += with_rel;
  for (int edge = 1; edge < edge_count_ && edges_[edge] <= errors_.max_rel; ++edge) {
    stats_.rel_at_least[edge] += ops_.count_at_least(rel_, count, edges_[edge]);
  }
  if (with_rel < included) {
    TileMask mask = {};
    const T worst = ops_.mark_small_errors(tile.value(device_), tile.golden(device_), count,
                                           relative_.min_golden,
                                           Narrow<T>(plan_.small_values->max_error), mask.data());
    Offer(kSmall, worst, index);
    AddSmallErrors(tile, mask);
  }
}

template <typename T>
void DeviceMeter<T>::RecordCarefully(const Tile<T>& tile, int index) {
  TileMask small_errors = {};
  for (int i = 0; i < tile.count(); ++i) {
    if (IsMarked(tile.excluded(device_), i)) continue;
    const Careful element(plan_, tile, device_, i);
    const Wide error = element.error();
    stats_.sum_abs += error;
    stats_.sum_squares += error * error;
    stats_.sum_balance += element.balance();
    stats_.golden_squares += element.size() * element.size();
    Offer(kAbs, static_cast<double>(error), index);
    if (element.has_rel(relative_)) {
      const Wide rel = element.rel(relative_);
      ++stats_.rel_count;
      stats_.sum_rel += rel;
      Offer(kRel, static_cast<double>(rel), index);
      for (int edge = 0; edge < edge_count_ && edges_[edge] <= rel; ++edge) {
        ++stats_.rel_at_least[edge];
      }
    } else if (plan_.small_values) {
      Offer(kSmall, static_cast<double>(error), index);
      if (error > Narrow<T>(plan_.small_values->max_error)) Mark(small_errors, i);
    }
  }
  AddSmallErrors(tile, small_errors);
}

template <typename T>
Element DeviceMeter<T>::FindWorst(const Tile<T>& tile, Measurand measurand) const {
  const double target = leads_[measurand].error;
  int where = 0;
  double worst = -1;
  // Plain arithmetic rules most elements out, at a tenth of the cost of the careful kind.
  const bool plain = tile.parts() == 1 && !wide_integers_ && std::isfinite(target);
  const double least = plain ? target * (1 - 0x1p-16) : 0;
  const T* const a = tile.value(device_);
  const T* const g = tile.golden(device_);
  for (int i = 0; i < tile.count() && worst < target; ++i) {
    const double scale = measurand == kRel ? std::abs(g[i]) : 1;
    if (std::abs(double{a[i]} - g[i]) < least * scale) continue;
    if (IsMarked(tile.excluded(device_), i)) continue;
    const Careful element(plan_, tile, device_, i);
    if (measurand != kAbs && element.has_rel(relative_) != (measurand == kRel)) continue;
    const auto error =
        static_cast<double>(measurand == kRel ? element.rel(relative_) : element.error());
    if (error > worst) {
      worst = error;
      where = i;
    }
  }
  return tile.ElementAt(where, target);
}

template <typename T>
void DeviceMeter<T>::Finish(Tile<T>& tile) {
  stats_.sum_abs += sum_abs_;
  stats_.sum_squares += sum_squares_;
  stats_.sum_rel += sum_rel_;
  stats_.sum_balance += sum_balance_;
  stats_.golden_squares += golden_squares_;
  const std::array worst = {&stats_.worst_abs, &stats_.worst_rel, &stats_.worst_small};
  for (const Measurand measurand : {kAbs, kRel, kSmall}) {
    if (leads_[measurand].tile < 0) continue;
    NonfiniteMasks counted_before;
    tile.Load(leads_[measurand].tile);
    tile.Clean(counted_before);
    *worst[measurand] = FindWorst(tile, measurand);
  }
}

template class DeviceMeter<float>;
template class DeviceMeter<double>;

}  // namespace precision
