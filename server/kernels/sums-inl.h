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

#include "server/kernels/decode-inl.h"
#include "server/kernels/kernels.h"
#include "server/kernels/lanes-inl.h"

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
HWY_INLINE hn::Vec<Tag<double>> LoadAsDouble(const T* x) {
  if constexpr (std::is_same_v<T, double>) {
    return hn::LoadU(Tag<double>(), x);
  } else {
    return hn::PromoteTo(Tag<double>(), hn::LoadU(hn::Rebind<float, Tag<double>>(), x));
  }
}

template <typename T>
ShiftedSums SumShifted(const T* a, const T* g, int count) {
  const Tag<double> d;
  const auto first_a = hn::Set(d, a[0]);
  const auto first_g = hn::Set(d, g[0]);
  auto sum_a = hn::Zero(d);
  auto sum_g = hn::Zero(d);
  auto sum_aa = hn::Zero(d);
  auto sum_gg = hn::Zero(d);
  auto sum_ag = hn::Zero(d);
  for (int i = 0; i < count; i += kLanes<double>) {
    const auto x = hn::Sub(LoadAsDouble(a + i), first_a);
    const auto y = hn::Sub(LoadAsDouble(g + i), first_g);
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

// The steps from zero to |x| rounded to nearest-even on `grid`.
template <typename T>
HWY_INLINE auto Ordinal(hn::Vec<Tag<T>> x, const FloatGrid& grid, T min_normal) {
  using Int = hwy::MakeSigned<T>;
  const Tag<T> d;
  const hn::RebindToSigned<Tag<T>> di;
  const int dropped = std::numeric_limits<T>::digits - 1 - grid.mantissa_bits;
  const auto size = hn::Abs(x);
  const auto bits = hn::BitCast(di, size);
  if (dropped == 0) return bits;
  // Adding a number whose last place is one step of the grid's subnormals rounds to that step.
  const auto magic = hn::Set(d, min_normal * static_cast<T>(Int{1} << dropped));
  const auto subnormal = hn::Sub(hn::BitCast(di, hn::Add(size, magic)), hn::BitCast(di, magic));
  const auto above = hn::Sub(bits, hn::BitCast(di, hn::Set(d, min_normal)));
  const auto odd = hn::And(hn::ShiftRightSame(above, dropped), hn::Set(di, 1));
  const auto half = hn::Add(odd, hn::Set(di, (Int{1} << (dropped - 1)) - 1));
  const auto normal = hn::Add(hn::ShiftRightSame(hn::Add(above, half), dropped),
                              hn::Set(di, Int{1} << grid.mantissa_bits));
  const auto is_subnormal = hn::RebindMask(di, hn::Lt(size, hn::Set(d, min_normal)));
  return hn::Min(hn::IfThenElse(is_subnormal, subnormal, normal),
                 hn::Set(di, static_cast<Int>(grid.max_ordinal + 1)));
}

template <typename T>
void UlpSteps(const T* a, const T* g, int count, const FloatGrid& grid, T* steps) {
  const Tag<T> d;
  const FloatGrid local = grid;  // Stores to `steps` cannot alias a copy.
  const T min_normal = std::ldexp(T{1}, local.min_exponent);
  for (int i = 0; i < count; i += kLanes<T>) {
    const auto x = hn::LoadU(d, a + i);
    const auto y = hn::LoadU(d, g + i);
    const auto from_x = Ordinal<T>(x, local, min_normal);
    const auto from_y = Ordinal<T>(y, local, min_normal);
    const auto x_negative = hn::Lt(x, hn::Zero(d));
    const auto across_zero = hn::Xor(x_negative, hn::Lt(y, hn::Zero(d)));
    // The sum is taken in floating point, where it cannot overflow.
    const auto outward =
        hn::IfThenElse(across_zero, hn::Add(hn::ConvertTo(d, from_x), hn::ConvertTo(d, from_y)),
                       hn::ConvertTo(d, hn::Sub(from_x, from_y)));
    hn::StoreU(hn::IfThenElse(x_negative, hn::Neg(outward), outward), d, steps + i);
  }
}

}  // namespace precision::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
