// The fused pass, which is all that an ordinary tile gets.

#if defined(PRECISION_MEASURE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PRECISION_MEASURE_INL_H_
#undef PRECISION_MEASURE_INL_H_
#else
#define PRECISION_MEASURE_INL_H_
#endif

#include <hwy/highway.h>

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
  kShifted,
  // Shifted by so little that, where |g| > 1, the quotient serves the balance too.
  kBarelyShifted,
};

template <typename T, Encoding kActual, Encoding kGolden, Divisor kDivisor, Extra kExtra,
          bool kSubtracted>
Errors<T> Measure(const uint8_t* a, const uint8_t* g, int count, const Relative<T>& relative,
                  const Bound<T>& watch, T* rel) {
  const Tag<T> d;
  const auto one = hn::Set(d, 1);
  const auto offset = hn::Set(d, relative.shifted ? relative.epsilon : relative.min_golden);
  const auto atol = hn::Set(d, watch.either ? 0 : watch.atol);
  const auto rtol = hn::Set(d, watch.rtol);
  const auto floor = hn::Set(d, watch.either ? watch.atol : 0);
  auto sum_abs = hn::Zero(d);
  auto sum_squares = hn::Zero(d);
  auto sum_rel = hn::Zero(d);
  auto sum_balance = hn::Zero(d);
  auto max_abs = hn::Zero(d);
  auto max_rel = hn::Zero(d);
  auto golden_squares = hn::Zero(d);
  auto outside = hn::FirstN(d, 0);
  LaneCounter<T> below;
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
      outside = hn::Or(outside, hn::Gt(error, hn::Max(floor, hn::MulAdd(rtol, size, atol))));
    }
    const auto quotient = hn::Div(diff, kDivisor == Divisor::kPlain ? size : hn::Add(size, offset));
    auto ratio = hn::Abs(quotient);
    if constexpr (kDivisor == Divisor::kPlain) {
      const auto too_small = hn::Lt(size, offset);
      below.Add(too_small);
      ratio = hn::IfThenZeroElse(too_small, ratio);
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
          .golden_squares = Sum<T>(golden_squares),
          .below_min_golden = below.Total(),
          .outside_watch = !hn::AllFalse(d, outside)};
}

template <typename T, Encoding kActual, Encoding kGolden, Extra kExtra, bool kSubtracted = false>
MeasureFunction<T> MeasureFor(const Relative<T>& relative) {
  if (!relative.shifted) return Measure<T, kActual, kGolden, Divisor::kPlain, kExtra, kSubtracted>;
  if (relative.epsilon <= std::numeric_limits<T>::epsilon()) {
    return Measure<T, kActual, kGolden, Divisor::kBarelyShifted, kExtra, kSubtracted>;
  }
  return Measure<T, kActual, kGolden, Divisor::kShifted, kExtra, kSubtracted>;
}

template <typename T>
MeasureFunction<T> FindMeasure(Encoding actual, Encoding golden, const Relative<T>& relative,
                               Extra extra) {
  using enum Encoding;
  MeasureFunction<T> found = nullptr;
  const auto offer = [&]<Encoding kActual, Encoding kGolden>() {
    if (actual != kActual || golden != kGolden) return;
    found = extra == Extra::kWatch ? MeasureFor<T, kActual, kGolden, Extra::kWatch>(relative)
                                   : MeasureFor<T, kActual, kGolden, Extra::kNone>(relative);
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
