// The fused pass, which is all that an ordinary tile gets.

#if defined(PRECISION_MEASURE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PRECISION_MEASURE_INL_H_
#undef PRECISION_MEASURE_INL_H_
#else
#define PRECISION_MEASURE_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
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
};

template <typename T, Encoding kActual, Encoding kGolden, Divisor kDivisor, Extra kExtra,
          bool kSubtracted>
Errors<T> Measure(const uint8_t* a, const uint8_t* g, int count, const Relative<T>& relative,
                  const Bound<T>& watch, T* rel) {
  constexpr bool kPlain = kDivisor == Divisor::kPlain || kDivisor == Divisor::kPlainWithSmallValues;
  const Tag<T> d;
  const auto one = hn::Set(d, 1);
  const auto offset = hn::Set(d, relative.shifted ? relative.epsilon : relative.min_golden);
  const auto atol = hn::Set(d, watch.atol);
  const auto rtol = hn::Set(d, watch.rtol);
  const auto max_small_error = hn::Set(d, relative.max_small_error);
  // An element is outside if its excess is over this. A negative atol narrows either kind of bound.
  const T covered = kExtra == Extra::kWatch ? watch.atol : std::min<T>(watch.atol, 0);
  auto excess = hn::Set(d, covered);
  auto sum_abs = hn::Zero(d);
  auto sum_squares = hn::Zero(d);
  auto sum_rel = hn::Zero(d);
  auto sum_balance = hn::Zero(d);
  auto max_abs = hn::Zero(d);
  auto max_rel = hn::Zero(d);
  auto golden_squares = hn::Zero(d);
  auto max_small = hn::Zero(d);
  LaneCounter<T> with_rel;
  LaneCounter<T> small_errors;
#pragma GCC unroll 2
  for (int i = 0; i < count; i += kLanes<T>) {
    const auto golden = Load<T, kGolden>(nullptr, g, i);
    const auto first = Load<T, kActual>(nullptr, a, i);
    const auto diff = kSubtracted ? first : hn::Sub(first, golden);
    ReadAhead<kActual>(a, i);
    ReadAhead<kGolden>(g, i);
    const auto size = hn::Abs(golden);
    const auto error = hn::Abs(diff);
    sum_abs = hn::Add(sum_abs, error);
    sum_squares = hn::MulAdd(diff, diff, sum_squares);
    max_abs = hn::Max(max_abs, error);
    golden_squares = hn::MulAdd(golden, golden, golden_squares);
    if constexpr (kExtra == Extra::kWatch) {
      excess = hn::Max(excess, hn::NegMulAdd(rtol, size, error));
    } else if constexpr (kExtra == Extra::kWatchEither) {
      excess = hn::Max(excess, hn::Sub(error, hn::Max(atol, hn::Mul(rtol, size))));
    }
    const auto quotient = hn::Div(diff, kPlain ? size : hn::Add(size, offset));
    auto ratio = hn::Abs(quotient);
    if constexpr (kPlain) {
      const auto has_rel = hn::Ge(size, offset);
      with_rel.Add(has_rel);
      ratio = hn::IfThenElseZero(has_rel, ratio);
      if constexpr (kDivisor == Divisor::kPlainWithSmallValues) {
        const auto small_error = hn::IfThenZeroElse(has_rel, error);
        max_small = hn::Max(max_small, small_error);
        small_errors.Add(hn::Gt(small_error, max_small_error));
      }
    }
    if constexpr (kDivisor == Divisor::kShifted) {
      sum_balance = hn::Add(sum_balance, hn::Div(diff, hn::Max(size, one)));
    } else {
      sum_balance = hn::Add(sum_balance, hn::IfThenElse(hn::Gt(size, one), quotient, diff));
    }
    sum_rel = hn::Add(sum_rel, ratio);
    max_rel = hn::Max(max_rel, ratio);
    hn::StoreU(ratio, d, rel + i);
  }
  return {.sum_abs = Sum<T>(sum_abs),
          .sum_squares = Sum<T>(sum_squares),
          .sum_rel = Sum<T>(sum_rel),
          .sum_balance = Sum<T>(sum_balance),
          .max_abs = Largest<T>(max_abs),
          .max_rel = Largest<T>(max_rel),
          .max_small = kDivisor == Divisor::kPlainWithSmallValues ? Largest<T>(max_small) : 0,
          .golden_squares = Sum<T>(golden_squares),
          .below_min_golden = kPlain ? count - with_rel.Total() : 0,
          .small_errors = small_errors.Total(),
          .outside_watch = !hn::AllTrue(d, hn::Le(excess, hn::Set(d, covered)))};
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
