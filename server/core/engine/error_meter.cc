#include "server/core/engine/error_meter.h"

#include <cmath>
#include <limits>
#include <type_traits>

namespace precision {
namespace {

// Below this, a tile's sum of squares may have lost terms to underflow.
template <typename T>
constexpr double kTinySquares = std::is_same_v<T, float> ? 0x1p-105 : 0x1p-960;
// Below this, the sums of a block's tiles fit a double.
constexpr double kHugeSum = 0x1p1000;

// The least T that is not below `value`, so that comparing in T equals comparing in double.
template <typename T>
T RoundUp(double value) {
  const auto narrow = static_cast<T>(value);
  return narrow < value ? std::nextafter(narrow, std::numeric_limits<T>::infinity()) : narrow;
}

}  // namespace

template <typename T>
ErrorMeter<T>::ErrorMeter(const ScanPlan& plan, const Hints& hints, int candidate,
                          CandidateStats& stats)
    : plan_(plan),
      hints_(hints),
      candidate_(candidate),
      stats_(stats),
      relative_(RelativeOf<T>(plan)) {
  const Dtype* const dtype = plan.dtypes[OperandOf(candidate)];
  const Dtype& golden = *plan.dtypes[kGolden];
  may_skip_equal_ =
      candidate == 0 && dtype == &golden && golden.is_integral() && golden.bits >= 8 &&
      !plan.small_values &&
      (plan.rule.kind == ElementRule::Kind::kBound || plan.rule.kind == ElementRule::Kind::kBits);
  using enum kernels::Extra;
  const bool watched = candidate == 0 && plan.rule.kind == ElementRule::Kind::kBound;
  const kernels::Extra extra = !watched ? kNone : plan.rule.bound.either ? kWatchEither : kWatch;
  constexpr kernels::Encoding kOwn = kernels::kOwnEncoding<T>;
  measure_decoded_ = ops_.find_measure(kOwn, kOwn, relative_, extra);
  measure_differences_ = ops_.find_measure_of_differences(relative_, extra);
  if (dtype != nullptr) {
    measure_bytes_ = ops_.find_measure(dtype->encoding, golden.encoding, relative_, extra);
  }
  if (plan.small_values) {
    for (const double edge : plan.small_values->histogram_edges) {
      edges_.at(edge_count_++) = RoundUp<T>(edge);
    }
  }
  for (const Measurand measurand : {kAbs, kRel, kSmall}) {
    leads_[measurand].error = hints.worst[candidate][measurand];
  }
}

// Integer outputs that pass are mostly identical, which leaves only the zeros to count.
template <typename T>
bool ErrorMeter<T>::MeasureIfEqual(const Tile<T>& tile) {
  if (tile.included(0) < kernels::kTileSize) return false;
  const int zeros = kernels::CountZerosIfEqual(tile.bytes(kActual), tile.bytes(kGolden),
                                               plan_.dtypes[kGolden]->bytes());
  errors_ = {.below_min_golden = relative_.shifted ? 0 : zeros};
  return zeros >= 0;
}

template <typename T>
void ErrorMeter<T>::Measure(const Tile<T>& tile, const kernels::Bound<T>& watch) {
  if (was_equal_ && MeasureIfEqual(tile)) return;
  const int count = tile.padded();
  // Built in place: a copy would read in wide pieces what was just stored in narrow ones, and
  // stall.
  const auto pass = [&](kernels::MeasureFunction<T> measure, const uint8_t* a, const uint8_t* g) {
    new (&errors_) kernels::Errors<T>(measure(a, g, count, relative_, watch, rel_));
  };
  if (tile.indirect(candidate_)) {
    pass(measure_differences_, AsBytes(tile.difference(candidate_)),
         AsBytes(tile.size(candidate_)));
  } else if (measure_bytes_ != nullptr && tile.as_stored() && count == tile.count()) {
    pass(measure_bytes_, tile.bytes(OperandOf(candidate_)), tile.bytes(kGolden));
  } else {
    pass(measure_decoded_, AsBytes(tile.value(candidate_)), AsBytes(tile.golden(candidate_)));
  }
  was_equal_ = may_skip_equal_ && errors_.max_abs == 0;
}

// For quotients that overflow a float.
template <typename T>
void ErrorMeter<T>::AddSumsInDouble(const Tile<T>& tile) {
  const kernels::TileOps<double>& ops = kernels::Ops<double>();
  alignas(64) double wide[3][kernels::kTileSize];
  ops.decode(kernels::kOwnEncoding<T>, nullptr, AsBytes(tile.difference(candidate_)), tile.padded(),
             wide[0]);
  ops.decode(kernels::kOwnEncoding<T>, nullptr, AsBytes(tile.size(candidate_)), tile.padded(),
             wide[1]);
  const kernels::Relative<double> relative{relative_.shifted, relative_.epsilon,
                                           relative_.min_golden};
  const kernels::Errors<double> errors =
      ops.find_measure_of_differences(relative, kernels::Extra::kNone)(
          AsBytes(wide[0]), AsBytes(wide[1]), tile.padded(), relative, {}, wide[2]);
  sum_abs_ += errors.sum_abs;
  sum_squares_ += errors.sum_squares;
  sum_rel_ += errors.sum_rel;
  sum_balance_ += errors.sum_balance;
  golden_squares_ += errors.golden_squares;
  if (std::isinf(max_rel_)) max_rel_ = errors.max_rel;
}

// Adds the fused pass's sums, or else those of a second pass that no magnitude upsets.
template <typename T>
bool ErrorMeter<T>::AddSums(const Tile<T>& tile) {
  const int count = tile.padded();
  const auto sound = [](T squares) { return squares >= kTinySquares<T> && squares < kHugeSum; };
  const bool quotients_sound = double{errors_.sum_rel} + std::abs(errors_.sum_balance) < kHugeSum;
  const bool golden_known = was_equal_ || sound(errors_.golden_squares) ||
                            (errors_.below_min_golden == count && !plan_.small_values);
  max_rel_ = errors_.max_rel;
  if (quotients_sound && golden_known && (errors_.max_abs == 0 || sound(errors_.sum_squares))) {
    sum_abs_ += errors_.sum_abs;
    sum_squares_ += errors_.sum_squares;
    golden_squares_ += errors_.golden_squares;
  } else {
    const T largest = ops_.max_magnitude(tile.size(candidate_), count);
    if (!std::isfinite(errors_.max_abs) || !std::isfinite(largest)) return false;
    if (!quotients_sound) {
      // With no epsilon, 0 / 0 is among the quotients, and the vectors make it NaN.
      if (std::is_same_v<T, double> || std::isnan(errors_.sum_rel)) return false;
      AddSumsInDouble(tile);
      return true;
    }
    const T d_scale = ScaleFor(errors_.max_abs);
    const T g_scale = ScaleFor(largest);
    const kernels::ScaledSums<T> sums = ops_.scaled_sums(
        tile.difference(candidate_), tile.size(candidate_), count, d_scale, g_scale);
    stats_.sum_abs += Wide{sums.abs} / d_scale;
    stats_.sum_squares += Wide{sums.squares} / d_scale / d_scale;
    stats_.golden_squares += Wide{sums.golden_squares} / g_scale / g_scale;
  }
  sum_rel_ += errors_.sum_rel;
  sum_balance_ += errors_.sum_balance;
  return true;
}

template <typename T>
void ErrorMeter<T>::Offer(Measurand measurand, double error, int index) {
  if (error > leads_[measurand].error) leads_[measurand] = {error, index};
}

template <typename T>
bool ErrorMeter<T>::Record(const Tile<T>& tile, int index) {
  if (tile.included(candidate_) == 0) return std::isfinite(errors_.sum_rel);
  stats_.count += tile.included(candidate_);
  const bool measured = AddSums(tile);
  if (!measured) {
    RecordOneByOne(tile, index);
  } else if (!plan_.lean) {
    RecordMeasured(tile, index);
  }
  return measured;
}

template <typename T>
void ErrorMeter<T>::AddSmallErrors(const Tile<T>& tile, const TileMask& mask) {
  AddOffenders(tile, mask, hints_.enough_small_errors[candidate_], kSmallErrorSamples,
               stats_.small_errors,
               [&](int i) { return ScalarError(plan_, tile, candidate_, i).error(); });
}

template <typename T>
void ErrorMeter<T>::RecordMeasured(const Tile<T>& tile, int index) {
  const int count = tile.padded();
  const int included = tile.included(candidate_);
  // Excluded positions hold zeros, which the kernel counts among those below min_golden.
  const int with_rel = relative_.shifted ? included : count - errors_.below_min_golden;
  stats_.rel_count += with_rel;
  Offer(kAbs, errors_.max_abs, index);
  if (with_rel > 0) Offer(kRel, max_rel_, index);
  if (!plan_.small_values) return;

  stats_.rel_at_least[0] += with_rel;
  for (int edge = 1; edge < edge_count_ && edges_[edge] <= errors_.max_rel; ++edge) {
    stats_.rel_at_least[edge] += ops_.count_at_least(rel_, count, edges_[edge]);
  }
  if (with_rel == included) return;
  Offer(kSmall, errors_.max_small, index);
  if (hints_.enough_small_errors[candidate_] ||
      stats_.small_errors.first.size() >= kSmallErrorSamples) {
    stats_.small_errors.count += errors_.small_errors;
  } else if (errors_.small_errors > 0) {
    TileMask mask = {};
    ops_.mark_small_errors(tile.difference(candidate_), tile.size(candidate_), count,
                           relative_.min_golden, relative_.max_small_error, mask.data());
    AddSmallErrors(tile, mask);
  }
}

template <typename T>
void ErrorMeter<T>::RecordOneByOne(const Tile<T>& tile, int index) {
  TileMask small_errors = {};
  for (int i = 0; i < tile.count(); ++i) {
    if (IsMarked(tile.excluded(candidate_), i)) continue;
    const ScalarError element(plan_, tile, candidate_, i);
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
      if (error > relative_.max_small_error) Mark(small_errors, i);
    }
  }
  AddSmallErrors(tile, small_errors);
}

template <typename T>
Element ErrorMeter<T>::FindWorst(const Tile<T>& tile, Measurand measurand) const {
  const double target = leads_[measurand].error;
  int where = 0;
  double worst = -1;
  // Vectors rule most elements out. Tiles at the ends of the range are looked at whole.
  const auto least =
      static_cast<T>(target < 0x1p100 && target > 0x1p-100 ? target * (1 - 0x1p-16) : 0);
  const kernels::Bound<T> below{measurand == kRel ? -std::numeric_limits<T>::min() : least,
                                measurand == kRel ? least : 0};
  TileMask near = {};
  ops_.mark_outside(tile.difference(candidate_), tile.size(candidate_), tile.padded(), below,
                    near.data());
  const auto consider = [&](int i) {
    if (IsMarked(tile.excluded(candidate_), i)) return true;
    const ScalarError element(plan_, tile, candidate_, i);
    if (measurand != kAbs && element.has_rel(relative_) != (measurand == kRel)) return true;
    const auto error =
        static_cast<double>(measurand == kRel ? element.rel(relative_) : element.error());
    if (error > worst) {
      worst = error;
      where = i;
    }
    return worst < target;
  };
  if (least > 0) ForEachMarked(near, consider);
  if (worst < target) {
    worst = -1;
    for (int i = 0; i < tile.count() && consider(i);) ++i;
  }
  return tile.ElementAt(where, target);
}

template <typename T>
void ErrorMeter<T>::Finish(Tile<T>& tile, bool finite) {
  stats_.sum_abs += sum_abs_;
  stats_.sum_squares += sum_squares_;
  stats_.sum_rel += sum_rel_;
  stats_.sum_balance += sum_balance_;
  stats_.golden_squares += golden_squares_;
  if (plan_.lean) {
    // Some tiles may have added to the rest.
    stats_ = {.count = stats_.count,
              .sum_squares = stats_.sum_squares,
              .golden_squares = stats_.golden_squares};
    return;
  }
  const std::array worst = {&stats_.worst_abs, &stats_.worst_rel, &stats_.worst_small};
  for (const Measurand measurand : {kAbs, kRel, kSmall}) {
    if (leads_[measurand].tile < 0) continue;
    tile.Load(leads_[measurand].tile);
    if (!finite) {
      NonfiniteMasks counted_before;
      tile.Clean(counted_before);
    }
    *worst[measurand] = FindWorst(tile, measurand);
  }
}

template class ErrorMeter<float>;
template class ErrorMeter<double>;

}  // namespace precision
