// Reductions over a row of any length.

#if defined(PRECISION_ROWS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PRECISION_ROWS_INL_H_
#undef PRECISION_ROWS_INL_H_
#else
#define PRECISION_ROWS_INL_H_
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <limits>

#include "server/core/kernels/kernels.h"
#include "server/core/kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace precision::kernels::HWY_NAMESPACE {

// The lanes, among the first `left`, where both are finite.
template <typename T>
HWY_INLINE hn::Mask<Tag<T>> BothFinite(hn::Vec<Tag<T>> a, hn::Vec<Tag<T>> g, int left) {
  const Tag<T> d;
  const auto largest = hn::Set(d, std::numeric_limits<T>::max());
  const auto finite = hn::And(hn::Le(hn::Abs(a), largest), hn::Le(hn::Abs(g), largest));
  return left < kLanes<T> ? hn::And(finite, hn::FirstN(d, left)) : finite;
}

template <typename T>
RowTops<T> FindRowTops(const T* a, const T* g, int count, bool magnitudes) {
  const Tag<T> d;
  const auto lowest = hn::Set(d, std::numeric_limits<T>::lowest());
  const auto dropped = magnitudes ? hn::SignBit(d) : hn::Zero(d);
  auto a_top = lowest;
  auto g_top = lowest;
  LaneCounter<T> kept;
  for (int i = 0; i < count; i += kLanes<T>) {
    const auto x = hn::AndNot(dropped, hn::LoadU(d, a + i));
    const auto y = hn::AndNot(dropped, hn::LoadU(d, g + i));
    const auto finite = BothFinite<T>(x, y, count - i);
    kept.Add(finite);
    a_top = hn::Max(a_top, hn::IfThenElse(finite, x, lowest));
    g_top = hn::Max(g_top, hn::IfThenElse(finite, y, lowest));
  }
  return {kept.Total(), Largest<T>(a_top), Largest<T>(g_top)};
}

template <typename T>
SoftmaxSums SumSoftmax(const T* a, const T* g, int count, const RowTops<T>& tops) {
  const Tag<T> d;
  // Whatever lies further below the top adds nothing, and would be subnormal.
  const auto far = hn::Set(d, -70);
  SoftmaxSums sums{.top = -1};
  for (int first = 0; first < count; first += kTileSize) {
    auto a_sum = hn::Zero(d);
    auto g_sum = hn::Zero(d);
    auto gap = hn::Zero(d);
    auto own = hn::Zero(d);
    for (int i = first; i < std::min(count, first + kTileSize); i += kLanes<T>) {
      auto x = hn::LoadU(d, a + i);
      auto y = hn::LoadU(d, g + i);
      const auto finite = BothFinite<T>(x, y, count - i);
      x = hn::IfThenElse(finite, hn::Sub(x, hn::Set(d, tops.a)), far);
      y = hn::IfThenElse(finite, hn::Max(hn::Sub(y, hn::Set(d, tops.g)), far), far);
      const auto counts = hn::Gt(y, far);
      const auto weight = hn::IfThenElseZero(counts, hn::Exp(d, y));
      a_sum = hn::Add(a_sum, hn::IfThenElseZero(hn::Gt(x, far), hn::Exp(d, hn::Max(x, far))));
      g_sum = hn::Add(g_sum, weight);
      gap = hn::MulAdd(weight, hn::IfThenElseZero(counts, hn::Sub(y, x)), gap);
      own = hn::MulAdd(weight, y, own);
      if (const auto at_top = hn::Eq(x, hn::Zero(d)); sums.top < 0 && !hn::AllFalse(d, at_top))
        sums.top = i + static_cast<int>(hn::FindFirstTrue(d, at_top));
    }
    sums.a += Sum<T>(a_sum);
    sums.g += Sum<T>(g_sum);
    sums.gap += Sum<T>(gap);
    sums.own += Sum<T>(own);
  }
  return sums;
}

template <typename T>
LogitSpreads SpreadLogits(const T* a, const T* g, int count, const RowTops<T>& tops) {
  const Tag<T> d;
  const auto far = hn::Set(d, -1000);
  std::array<double, 4> sums = {};
  int kept = 0;
  for (int first = 0; first < count; first += kTileSize) {
    auto errors = hn::Zero(d);
    auto error_squares = hn::Zero(d);
    auto goldens = hn::Zero(d);
    auto golden_squares = hn::Zero(d);
    LaneCounter<T> counter;
    for (int i = first; i < std::min(count, first + kTileSize); i += kLanes<T>) {
      auto x = hn::LoadU(d, a + i);
      auto y = hn::LoadU(d, g + i);
      const auto finite = BothFinite<T>(x, y, count - i);
      x = hn::Max(hn::Sub(x, hn::Set(d, tops.a)), far);
      y = hn::Max(hn::Sub(y, hn::Set(d, tops.g)), far);
      const auto counts = hn::And(finite, hn::Gt(hn::Max(x, y), far));
      const auto error = hn::IfThenElseZero(counts, hn::Sub(x, y));
      y = hn::IfThenElseZero(counts, y);
      counter.Add(counts);
      errors = hn::Add(errors, error);
      error_squares = hn::MulAdd(error, error, error_squares);
      goldens = hn::Add(goldens, y);
      golden_squares = hn::MulAdd(y, y, golden_squares);
    }
    kept += counter.Total();
    sums[0] += Sum<T>(errors);
    sums[1] += Sum<T>(error_squares);
    sums[2] += Sum<T>(goldens);
    sums[3] += Sum<T>(golden_squares);
  }
  if (kept == 0) return {};
  return {kept, sums[1] - sums[0] * sums[0] / kept, sums[3] - sums[2] * sums[2] / kept};
}

template <typename T>
RowProducts SumRowProducts(const T* a, const T* g, int count, T a_scale, T g_scale) {
  const Tag<T> d;
  RowProducts sums;
  for (int first = 0; first < count; first += kTileSize) {
    auto aa = hn::Zero(d);
    auto gg = hn::Zero(d);
    auto ag = hn::Zero(d);
    for (int i = first; i < std::min(count, first + kTileSize); i += kLanes<T>) {
      auto x = hn::LoadU(d, a + i);
      auto y = hn::LoadU(d, g + i);
      const auto finite = BothFinite<T>(x, y, count - i);
      x = hn::IfThenElseZero(finite, hn::Mul(x, hn::Set(d, a_scale)));
      y = hn::IfThenElseZero(finite, hn::Mul(y, hn::Set(d, g_scale)));
      aa = hn::MulAdd(x, x, aa);
      gg = hn::MulAdd(y, y, gg);
      ag = hn::MulAdd(x, y, ag);
    }
    sums.aa += Sum<T>(aa);
    sums.gg += Sum<T>(gg);
    sums.ag += Sum<T>(ag);
  }
  return sums;
}

template <typename T>
RatioSums SumRatios(const T* logs, int count, T* columns) {
  const Tag<T> d;
  const auto one = hn::Set(d, 1);
  auto excess = hn::Zero(d);
  auto k3 = hn::Zero(d);
  auto largest = hn::Zero(d);
  for (int i = 0; i < count; i += kLanes<T>) {
    const auto x = hn::IfThenElseZero(hn::FirstN(d, count - i), hn::LoadU(d, logs + i));
    const auto size = hn::Abs(x);
    const auto up = hn::Expm1(d, hn::Min(size, hn::Set(d, kMaxLogRatio)));
    const auto rise =
        hn::IfThenElse(hn::Lt(x, hn::Zero(d)), hn::Neg(hn::Div(up, hn::Add(up, one))), up);
    // Near 0 the difference cancels, and the series does not.
    auto series = hn::MulAdd(x, hn::Set(d, 1.0 / 120), hn::Set(d, 1.0 / 24));
    series = hn::MulAdd(x, hn::MulAdd(x, series, hn::Set(d, 1.0 / 6)), hn::Set(d, 0.5));
    k3 = hn::Add(k3, hn::IfThenElse(hn::Lt(size, hn::Set(d, sizeof(T) == 4 ? 0.1 : 0.002)),
                                    hn::Mul(hn::Mul(x, x), series), hn::Sub(rise, x)));
    excess = hn::Add(excess, up);
    largest = hn::Max(largest, size);
    if (columns != nullptr)
      hn::StoreU(hn::Add(hn::LoadU(d, columns + i), hn::Min(size, one)), d, columns + i);
  }
  return {Sum<T>(excess), Sum<T>(k3), Largest<T>(largest)};
}

template <typename T>
T Greatest(const T* x, int count) {
  const Tag<T> d;
  const auto none = hn::Set(d, -std::numeric_limits<T>::infinity());
  auto top = none;
  int i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) top = hn::Max(top, hn::LoadU(d, x + i));
  if (i < count)
    top = hn::Max(top, hn::IfThenElse(hn::FirstN(d, count - i), hn::LoadU(d, x + i), none));
  return Largest<T>(top);
}

template <typename T>
bool Orient(T* x, int count, T sign) {
  const Tag<T> d;
  const auto infinity = hn::Set(d, std::numeric_limits<T>::infinity());
  LaneCounter<T> numbers;
  for (int i = 0; i < count; i += kLanes<T>) {
    const auto value = hn::LoadU(d, x + i);
    const auto is_number = hn::Le(value, infinity);
    numbers.Add(is_number);
    hn::StoreU(hn::Mul(hn::IfThenElse(is_number, value, infinity), hn::Set(d, sign)), d, x + i);
  }
  return numbers.Total() < count;
}

}  // namespace precision::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
