// The fused pass, which is all that an ordinary tile gets.

#if defined(PRECISION_MEASURE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PRECISION_MEASURE_INL_H_
#undef PRECISION_MEASURE_INL_H_
#else
#define PRECISION_MEASURE_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#include "server/core/kernels/decode-inl.h"
#include "server/core/kernels/kernels.h"
#include "server/core/kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace precision::kernels::HWY_NAMESPACE {

// The divisor of the relative error.
enum class Divisor {
  kPlain,
  kPlainWithSmallValues,
  kShifted,
  // Shifted by so little that, where |g| > 1, the quotient serves the balance too.
  kBarelyShifted,
  kNone,  // See Relative::lean.
};

// What becomes Errors, lane by lane.
template <typename T, Divisor kDivisor, Extra kExtra>
class ErrorLanes {
 public:
  using Vector = hn::Vec<Tag<T>>;

  HWY_INLINE ErrorLanes(const Relative<T>& relative, const Bound<T>& watch)
      : offset_(hn::Set(d_, relative.shifted ? relative.epsilon : relative.min_golden)),
        atol_(hn::Set(d_, watch.atol)),
        rtol_(hn::Set(d_, watch.rtol)),
        max_small_error_(hn::Set(d_, relative.max_small_error)),
        covered_(kExtra == Extra::kWatch ? watch.atol : std::min<T>(watch.atol, 0)),
        excess_(hn::Set(d_, covered_)),
        sum_abs_(hn::Zero(d_)),
        sum_squares_(sum_abs_),
        sum_rel_(sum_abs_),
        sum_balance_(sum_abs_),
        max_abs_(sum_abs_),
        max_rel_(sum_abs_),
        golden_squares_(sum_abs_),
        max_small_(sum_abs_) {}

  HWY_INLINE void Add(Vector diff, Vector golden, T* rel) {
    const auto size = hn::Abs(golden);
    const auto error = hn::Abs(diff);
    sum_squares_ = hn::MulAdd(diff, diff, sum_squares_);
    max_abs_ = hn::Max(max_abs_, error);
    golden_squares_ = hn::MulAdd(golden, golden, golden_squares_);
    if constexpr (kExtra == Extra::kWatch) {
      excess_ = hn::Max(excess_, hn::NegMulAdd(rtol_, size, error));
    } else if constexpr (kExtra == Extra::kWatchEither) {
      excess_ = hn::Max(excess_, hn::Sub(error, hn::Max(atol_, hn::Mul(rtol_, size))));
    }
    if constexpr (kDivisor != Divisor::kNone) {
      AddQuotient(diff, error, size, rel);
    } else if constexpr (kExtra != Extra::kNone) {
      offenders_.Add(hn::Gt(hn::Mul(error, hn::Set(d_, 4)), size));
    }
  }

  HWY_INLINE Errors<T> Total(int count) const {
    const T squares = Sum<T>(sum_squares_);
    const T max_abs = Largest<T>(max_abs_);
    const bool outside_watch = !hn::AllTrue(d_, hn::Le(excess_, hn::Set(d_, covered_)));
    if constexpr (kDivisor == Divisor::kNone) {
      const bool finite = !std::isnan(squares) && std::isfinite(max_abs);
      return {.sum_squares = squares,
              .sum_balance = finite ? 0 : std::numeric_limits<T>::quiet_NaN(),
              .max_abs = max_abs,
              .golden_squares = Sum<T>(golden_squares_),
              .far_off = kExtra == Extra::kNone ? count : offenders_.Total(),
              .outside_watch = outside_watch};
    }
    return {.sum_abs = Sum<T>(sum_abs_),
            .sum_squares = squares,
            .sum_rel = Sum<T>(sum_rel_),
            .sum_balance = Sum<T>(sum_balance_),
            .max_abs = max_abs,
            .max_rel = Largest<T>(max_rel_),
            .max_small = kDivisor == Divisor::kPlainWithSmallValues ? Largest<T>(max_small_) : 0,
            .golden_squares = Sum<T>(golden_squares_),
            .below_min_golden = kPlain ? count - with_rel_.Total() : 0,
            .small_errors = offenders_.Total(),
            .outside_watch = outside_watch};
  }

 private:
  static constexpr bool kPlain =
      kDivisor == Divisor::kPlain || kDivisor == Divisor::kPlainWithSmallValues;

  HWY_INLINE void AddQuotient(Vector diff, Vector error, Vector size, T* rel) {
    const auto one = hn::Set(d_, 1);
    sum_abs_ = hn::Add(sum_abs_, error);
    const auto quotient = hn::Div(diff, kPlain ? size : hn::Add(size, offset_));
    auto ratio = hn::Abs(quotient);
    if constexpr (kPlain) {
      const auto has_rel = hn::Ge(size, offset_);
      with_rel_.Add(has_rel);
      ratio = hn::IfThenElseZero(has_rel, ratio);
      if constexpr (kDivisor == Divisor::kPlainWithSmallValues) {
        const auto small_error = hn::IfThenZeroElse(has_rel, error);
        max_small_ = hn::Max(max_small_, small_error);
        offenders_.Add(hn::Gt(small_error, max_small_error_));
      }
    }
    if constexpr (kDivisor == Divisor::kShifted) {
      sum_balance_ = hn::Add(sum_balance_, hn::Div(diff, hn::Max(size, one)));
    } else {
      sum_balance_ = hn::Add(sum_balance_, hn::IfThenElse(hn::Gt(size, one), quotient, diff));
    }
    sum_rel_ = hn::Add(sum_rel_, ratio);
    max_rel_ = hn::Max(max_rel_, ratio);
    hn::StoreU(ratio, d_, rel);
  }

  Tag<T> d_;
  Vector offset_;
  Vector atol_;
  Vector rtol_;
  Vector max_small_error_;
  // An element is outside if its excess is over this. A negative atol narrows either kind of bound.
  T covered_;
  Vector excess_;
  Vector sum_abs_;
  Vector sum_squares_;
  Vector sum_rel_;
  Vector sum_balance_;
  Vector max_abs_;
  Vector max_rel_;
  Vector golden_squares_;
  Vector max_small_;
  LaneCounter<T> with_rel_;
  LaneCounter<T> offenders_;  // For small_errors or far_off.
};

template <typename T, Encoding kActual, Encoding kGolden, Divisor kDivisor, Extra kExtra,
          bool kSubtracted>
Errors<T> Measure(const uint8_t* a, const uint8_t* g, int count, const Relative<T>& relative,
                  const Bound<T>& watch, T* rel) {
  ErrorLanes<T, kDivisor, kExtra> errors(relative, watch);
#pragma GCC unroll 2
  for (int i = 0; i < count; i += kLanes<T>) {
    const auto golden = Load<T, kGolden>(nullptr, g, i);
    const auto first = Load<T, kActual>(nullptr, a, i);
    ReadAhead<kActual>(a, i);
    ReadAhead<kGolden>(g, i);
    errors.Add(kSubtracted ? first : hn::Sub(first, golden), golden, rel + i);
  }
  return errors.Total(count);
}

template <typename T, Encoding kActual, Encoding kGolden, bool kSubtracted = false>
MeasureFunction<T> MeasureFor(const Relative<T>& relative, Extra extra) {
  using enum Divisor;
  const auto with = [extra]<Divisor kDivisor>() -> MeasureFunction<T> {
    if (extra == Extra::kWatch)
      return Measure<T, kActual, kGolden, kDivisor, Extra::kWatch, kSubtracted>;
    if (extra == Extra::kNone)
      return Measure<T, kActual, kGolden, kDivisor, Extra::kNone, kSubtracted>;
    return Measure<T, kActual, kGolden, kDivisor, Extra::kWatchEither, kSubtracted>;
  };
  if (relative.lean) return with.template operator()<kNone>();
  if (!relative.shifted) {
    return relative.small_values ? with.template operator()<kPlainWithSmallValues>()
                                 : with.template operator()<kPlain>();
  }
  if (relative.epsilon <= std::numeric_limits<T>::epsilon())
    return with.template operator()<kBarelyShifted>();
  return with.template operator()<kShifted>();
}

template <typename T>
MeasureFunction<T> FindMeasure(Encoding actual, Encoding golden, const Relative<T>& relative,
                               Extra extra) {
  using enum Encoding;
  MeasureFunction<T> found = nullptr;
  const auto offer = [&]<Encoding kActual, Encoding kGolden>() {
    if (actual == kActual && golden == kGolden)
      found = MeasureFor<T, kActual, kGolden>(relative, extra);
  };
  offer.template operator()<kOwnEncoding<T>, kOwnEncoding<T>>();
  if constexpr (std::is_same_v<T, float>) {
    offer.template operator()<kFloat16, kFloat16>();
    offer.template operator()<kFloat16, kFloat32>();
    offer.template operator()<kBfloat16, kBfloat16>();
    offer.template operator()<kBfloat16, kFloat32>();
    offer.template operator()<kInt8, kInt8>();
  } else {
    offer.template operator()<kFloat32, kFloat64>();
    offer.template operator()<kInt32, kInt32>();
  }
  return found;
}

}  // namespace precision::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
