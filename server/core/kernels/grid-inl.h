// Kernels that know the values of a narrower float.

#if defined(PRECISION_GRID_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PRECISION_GRID_INL_H_
#undef PRECISION_GRID_INL_H_
#else
#define PRECISION_GRID_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "server/core/kernels/kernels.h"
#include "server/core/kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace precision::kernels::HWY_NAMESPACE {

// The power of two at or below |x|, or 0 for a subnormal.
template <typename T>
HWY_INLINE hn::Vec<Tag<T>> Binade(hn::Vec<Tag<T>> x) {
  return hn::And(x, hn::Set(Tag<T>(), std::numeric_limits<T>::infinity()));
}

// How many times as coarse a tapered grid is at `size` as it is near 1.
template <typename T>
HWY_INLINE hn::Vec<Tag<T>> Taper(hn::Vec<Tag<T>> size) {
  const Tag<T> d;
  auto factor = hn::Set(d, 1);
  for (const T edge : {T{0x1p4}, T{0x1p8}, T{0x1p16}}) {
    const auto beyond = hn::Or(hn::Ge(size, hn::Set(d, edge)), hn::Lt(size, hn::Set(d, 2 / edge)));
    factor = hn::IfThenElse(beyond, hn::Add(factor, factor), factor);
  }
  return factor;
}

// Rounds finite values to nearest-even on a grid, which it takes to have no upper end.
template <typename T>
class GridRounder {
 public:
  using Vector = hn::Vec<Tag<T>>;

  HWY_INLINE explicit GridRounder(const FloatGrid& grid)
      : dropped_(std::numeric_limits<T>::digits - 1 - grid.mantissa_bits),
        shares_range_(grid.min_exponent < std::numeric_limits<T>::min_exponent),
        tapered_(grid.tapered),
        min_normal_(PowerOfTwo(grid.min_exponent)),
        step_(PowerOfTwo(-grid.mantissa_bits)),
        lift_(T{1.5} * PowerOfTwo(dropped_)),
        top_(PowerOfTwo(std::numeric_limits<T>::max_exponent - 3 - std::max(dropped_, 0))) {}

  HWY_INLINE Vector Round(Vector x) const {
    if (dropped_ <= 0) return x;
    if (shares_range_) {
      using Bits = hwy::MakeUnsigned<T>;
      const Tag<Bits> du;
      const auto bits = hn::BitCast(du, x);
      const auto odd = hn::And(hn::ShiftRightSame(bits, dropped_), hn::Set(du, 1));
      const auto lifted = hn::Add(hn::Add(bits, odd), hn::Set(du, (Bits{1} << (dropped_ - 1)) - 1));
      return hn::BitCast(d_, hn::And(lifted, hn::Set(du, ~Bits{0} << dropped_)));
    }
    // Adding a number whose last place is one step rounds to that step.
    const auto magic = hn::Mul(hn::Min(Unit(x), hn::Set(d_, top_)), hn::Set(d_, lift_));
    return hn::Sub(hn::Add(x, magic), magic);
  }

  HWY_INLINE Vector Spacing(Vector x) const { return hn::Mul(Unit(x), hn::Set(d_, step_)); }

 private:
  // Or the least normal number. A rounder is made for each tile, and std::ldexp is a call.
  HWY_INLINE static T PowerOfTwo(int exponent) {
    using Limits = std::numeric_limits<T>;
    const hwy::MakeUnsigned<T> biased = std::max(exponent + Limits::max_exponent - 1, 1);
    return std::bit_cast<T>(biased << (Limits::digits - 1));
  }

  HWY_INLINE Vector Unit(Vector x) const {
    const auto binade = hn::Max(Binade<T>(x), hn::Set(d_, min_normal_));
    return tapered_ ? hn::Mul(binade, Taper<T>(binade)) : binade;
  }

  Tag<T> d_;
  int dropped_;
  bool shares_range_;
  bool tapered_;
  T min_normal_;
  T step_;
  T lift_;
  T top_;
};

template <typename T>
void MarkRounded(const T* a, const T* g, int count, const FloatGrid& grid, uint64_t* mask) {
  const Tag<T> d;
  const GridRounder<T> rounder(grid);
#pragma GCC unroll 2
  for (int i = 0; i < count; i += kLanes<T>) {
    const auto x = hn::LoadU(d, a + i);
    const auto y = hn::LoadU(d, g + i);
    const auto rounded = rounder.Round(y);
    // hifloat8's own rule sends a tie away from zero.
    PutMask<T>(grid.tapered ? hn::Le(hn::Abs(hn::Sub(x, y)), hn::Abs(hn::Sub(rounded, y)))
                            : hn::Eq(x, rounded),
               i, mask);
  }
}

template <typename T>
void MarkOutsideOnGrid(const T* diff, const T* g, int count, const Bound<T>& bound,
                       const FloatGrid& grid, uint64_t* mask) {
  const Tag<T> d;
  const GridRounder<T> rounder(grid);
  const auto atol = rounder.Round(hn::Set(d, bound.atol));
  for (int i = 0; i < count; i += kLanes<T>) {
    const auto scaled =
        rounder.Round(hn::Mul(hn::Abs(hn::LoadU(d, g + i)), hn::Set(d, bound.rtol)));
    const auto error = rounder.Round(hn::Abs(hn::LoadU(d, diff + i)));
    PutMask<T>(hn::Gt(error, rounder.Round(hn::Add(atol, scaled))), i, mask);
  }
}

template <typename T>
T ShareOfCap(const T* diff, const T* g, int count, const Cap<T>& cap, T* shares) {
  const Tag<T> d;
  const GridRounder<T> rounder(cap.grid);
  auto most = hn::Zero(d);
  for (int i = 0; i < count; i += kLanes<T>) {
    const auto size = rounder.Round(hn::Min(hn::Abs(hn::LoadU(d, g + i)), hn::Set(d, cap.largest)));
    const auto allowed =
        hn::Max(hn::Set(d, cap.absolute), hn::Mul(hn::Set(d, cap.steps), rounder.Spacing(size)));
    const auto error = hn::Abs(hn::LoadU(d, diff + i));
    const auto share = hn::IfThenElseZero(hn::Gt(error, hn::Zero(d)), hn::Div(error, allowed));
    most = hn::Max(most, share);
    hn::StoreU(share, d, shares + i);
  }
  return Largest<T>(most);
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
void WholeSteps(const T* a, const T* g, int count, T* steps) {
  const Tag<T> d;
  for (int i = 0; i < count; i += kLanes<T>) {
    hn::StoreU(hn::Sub(hn::Round(hn::LoadU(d, a + i)), hn::Round(hn::LoadU(d, g + i))), d,
               steps + i);
  }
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
