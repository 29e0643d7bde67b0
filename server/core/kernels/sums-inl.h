// Statistics that only some standards, or only failing tiles, need.

#if defined(PRECISION_SUMS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PRECISION_SUMS_INL_H_
#undef PRECISION_SUMS_INL_H_
#else
#define PRECISION_SUMS_INL_H_
#endif

#include <hwy/highway.h>

#include <cmath>
#include <limits>
#include <type_traits>

#include "server/core/kernels/decode-inl.h"
#include "server/core/kernels/kernels.h"
#include "server/core/kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace precision::kernels::HWY_NAMESPACE {

template <typename T>
int CountAtLeast(const T* x, int count, T limit) {
  const Tag<T> d;
  LaneCounter<T> counter;
#pragma GCC unroll 4
  for (int i = 0; i < count; i += kLanes<T>) {
    counter.Add(hn::Ge(hn::LoadU(d, x + i), hn::Set(d, limit)));
  }
  return counter.Total();
}

template <typename Word>
int ZerosIfEqualAs(const uint8_t* a, const uint8_t* g) {
  const hn::ScalableTag<Word> d;
  auto differences = hn::Zero(d);
  size_t zeros = 0;
  for (size_t at = 0; at < kTileSize * sizeof(Word); at += hn::Lanes(d) * sizeof(Word)) {
    const auto golden = LoadBytes(d, g + at);
    differences = hn::Or(differences, hn::Xor(LoadBytes(d, a + at), golden));
    zeros += hn::CountTrue(d, hn::Eq(golden, hn::Zero(d)));
  }
  return hn::AllTrue(d, hn::Eq(differences, hn::Zero(d))) ? static_cast<int>(zeros) : -1;
}

inline int ZerosIfEqual(const uint8_t* a, const uint8_t* g, int bytes) {
  if (bytes == 1) return ZerosIfEqualAs<uint8_t>(a, g);
  if (bytes == 2) return ZerosIfEqualAs<uint16_t>(a, g);
  return bytes == 4 ? ZerosIfEqualAs<uint32_t>(a, g) : ZerosIfEqualAs<uint64_t>(a, g);
}

template <typename T>
T MaxMagnitude(const T* x, int count) {
  const Tag<T> d;
  auto largest = hn::Zero(d);
#pragma GCC unroll 4
  for (int i = 0; i < count; i += kLanes<T>) {
    largest = hn::Max(largest, hn::Abs(hn::LoadU(d, x + i)));
  }
  return Largest<T>(largest);
}

template <typename T>
Range<T> RangeOf(const T* x, int count) {
  const Tag<T> d;
  const auto inverse = hn::Set(d, 1 / x[0]);
  auto least = hn::Set(d, 1);
  auto greatest = least;
  auto sum = hn::Zero(d);
  auto squares = hn::Zero(d);
#pragma GCC unroll 2
  for (int i = 0; i < count; i += kLanes<T>) {
    const auto multiple = hn::Mul(hn::LoadU(d, x + i), inverse);
    const auto deviation = hn::Sub(multiple, hn::Set(d, 1));
    least = hn::Min(least, multiple);
    greatest = hn::Max(greatest, multiple);
    sum = hn::Add(sum, deviation);
    squares = hn::MulAdd(deviation, deviation, squares);
  }
  return {hn::GetLane(hn::MinOfLanes(d, least)), Largest<T>(greatest), Sum<T>(sum),
          Sum<T>(squares)};
}

template <typename T>
ScaledSums<T> SumScaled(const T* diff, const T* g, int count, T d_scale, T g_scale) {
  const Tag<T> d;
  auto abs = hn::Zero(d);
  auto squares = hn::Zero(d);
  auto golden_squares = hn::Zero(d);
#pragma GCC unroll 2
  for (int i = 0; i < count; i += kLanes<T>) {
    const auto error = hn::Mul(hn::Abs(hn::LoadU(d, diff + i)), hn::Set(d, d_scale));
    const auto golden = hn::Mul(hn::LoadU(d, g + i), hn::Set(d, g_scale));
    abs = hn::Add(abs, error);
    squares = hn::MulAdd(error, error, squares);
    golden_squares = hn::MulAdd(golden, golden, golden_squares);
  }
  return {Sum<T>(abs), Sum<T>(squares), Sum<T>(golden_squares)};
}

template <typename T>
ShiftedSums SumShifted(const T* a, const T* g, int count, double a_scale, double g_scale) {
  const Tag<double> d;
  const auto first_a = hn::Set(d, a[0] * a_scale);
  const auto first_g = hn::Set(d, g[0] * g_scale);
  auto sum_a = hn::Zero(d);
  auto sum_g = hn::Zero(d);
  auto sum_aa = hn::Zero(d);
  auto sum_gg = hn::Zero(d);
  auto sum_ag = hn::Zero(d);
  for (int i = 0; i < count; i += kLanes<double>) {
    const auto x = hn::MulSub(LoadAsDouble(a + i), hn::Set(d, a_scale), first_a);
    const auto y = hn::MulSub(LoadAsDouble(g + i), hn::Set(d, g_scale), first_g);
    sum_a = hn::Add(sum_a, x);
    sum_g = hn::Add(sum_g, y);
    sum_aa = hn::MulAdd(x, x, sum_aa);
    sum_gg = hn::MulAdd(y, y, sum_gg);
    sum_ag = hn::MulAdd(x, y, sum_ag);
  }
  return {Sum<double>(sum_a), Sum<double>(sum_g), Sum<double>(sum_aa), Sum<double>(sum_gg),
          Sum<double>(sum_ag)};
}

template <typename T>
OrderFreeSums SumOrderFree(const T* a, const T* g, int count) {
  const Tag<T> d;
  hn::Vec<Tag<T>> sums[3] = {hn::Zero(d), hn::Zero(d), hn::Zero(d)};
  hn::Vec<Tag<T>> squares[3] = {hn::Zero(d), hn::Zero(d), hn::Zero(d)};
  for (int i = 0; i < count; i += kLanes<T>) {
    const auto x = hn::LoadU(d, a + i);
    const auto y = hn::LoadU(d, g + i);
    const auto diff = hn::Sub(x, y);
    const hn::Vec<Tag<T>> terms[3] = {diff, hn::Sub(hn::Abs(x), hn::Abs(y)),
                                      hn::Mul(diff, hn::Add(x, y))};
#pragma GCC unroll 3
    for (int f = 0; f < 3; ++f) {
      sums[f] = hn::Add(sums[f], terms[f]);
      squares[f] = hn::MulAdd(terms[f], terms[f], squares[f]);
    }
  }
  return {{Sum<T>(sums[0]), Sum<T>(sums[1]), Sum<T>(sums[2])},
          {Sum<T>(squares[0]), Sum<T>(squares[1]), Sum<T>(squares[2])}};
}

}  // namespace precision::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
