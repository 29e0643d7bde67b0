// Errors in units of rounding at the local scale.

#if defined(PRECISION_UNITS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PRECISION_UNITS_INL_H_
#undef PRECISION_UNITS_INL_H_
#else
#define PRECISION_UNITS_INL_H_
#endif

#include <hwy/highway.h>

#include "server/core/kernels/grid-inl.h"
#include "server/core/kernels/kernels.h"
#include "server/core/kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace precision::kernels::HWY_NAMESPACE {

template <typename T>
Spread<T> SpreadOf(const T* x, int count, T above, T below, T scale) {
  const Tag<T> d;
  auto squares = hn::Zero(d);
  auto least = hn::Zero(d);
  auto greatest = hn::Zero(d);
  LaneCounter<T> kept;
  for (int i = 0; i < count; i += kLanes<T>) {
    const auto all = hn::LoadU(d, x + i);
    auto inside = hn::And(hn::Gt(all, hn::Set(d, above)), hn::Lt(all, hn::Set(d, below)));
    if (count - i < kLanes<T>) inside = hn::And(inside, hn::FirstN(d, count - i));
    const auto value = hn::IfThenElseZero(inside, all);
    const auto scaled = hn::Mul(value, hn::Set(d, scale));
    kept.Add(inside);
    squares = hn::MulAdd(scaled, scaled, squares);
    least = hn::Min(least, value);
    greatest = hn::Max(greatest, value);
  }
  return {kept.Total(), Sum<T>(squares), hn::GetLane(hn::MinOfLanes(d, least)),
          Largest<T>(greatest)};
}

template <typename T, bool kComplex>
Units<T> CountUnitsAs(const UnitsInput<T>& in, int count, T* errors) {
  const Tag<T> d;
  const UnitsInput<T> at = in;  // Stores to `errors` cannot alias a copy.
  const GridRounder<T> rounder(at.grid);
  auto largest = hn::Zero(d);
  auto squares = hn::Zero(d);
  auto cross = hn::Zero(d);
  auto cross_squares = hn::Zero(d);
  auto weight = hn::Zero(d);
  for (int i = 0; i < count; i += kLanes<T>) {
    const auto a = hn::LoadU(d, at.a + i);
    const auto g = hn::LoadU(d, at.g + i);
    auto scale =
        hn::Max(kComplex ? hn::LoadU(d, at.size + i) : hn::Abs(g), hn::LoadU(d, at.floor + i));
    if (at.grid.tapered) scale = hn::Mul(scale, Taper<T>(scale));
    const auto inverse = hn::Div(hn::Set(d, 1), scale);
    const auto error =
        hn::Mul(kComplex ? hn::LoadU(d, at.distance + i) : hn::Abs(hn::Sub(a, g)), inverse);
    largest = hn::Max(largest, error);
    squares = hn::MulAdd(error, error, squares);
    hn::StoreU(error, d, errors + i);
    const auto signal = hn::Mul(g, inverse);
    const auto product = hn::Mul(hn::Mul(hn::Sub(a, rounder.Round(g)), inverse), signal);
    cross = hn::Add(cross, product);
    cross_squares = hn::MulAdd(product, product, cross_squares);
    weight = hn::MulAdd(signal, signal, weight);
  }
  return {Largest<T>(largest), Sum<T>(squares), Sum<T>(cross), Sum<T>(cross_squares),
          Sum<T>(weight)};
}

template <typename T>
Units<T> CountUnits(const UnitsInput<T>& in, int count, T* errors) {
  return in.size != nullptr ? CountUnitsAs<T, true>(in, count, errors)
                            : CountUnitsAs<T, false>(in, count, errors);
}

}  // namespace precision::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
