// Errors in units of rounding at the local scale.

#if defined(PRECISION_UNITS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PRECISION_UNITS_INL_H_
#undef PRECISION_UNITS_INL_H_
#else
#define PRECISION_UNITS_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <type_traits>

#include "server/core/kernels/decode-inl.h"
#include "server/core/kernels/grid-inl.h"
#include "server/core/kernels/lanes-inl.h"
#include "server/core/kernels/units.h"

HWY_BEFORE_NAMESPACE();
namespace precision::kernels::HWY_NAMESPACE {

template <typename T>
Spread<T> SpreadOf(const T* x, int count, T above, T below, T scale) {
  using Bits = hwy::MakeUnsigned<T>;
  // The exponent and the 7 bits after it are a logarithm, with straight lines between its octaves.
  constexpr int kDropped = std::numeric_limits<T>::digits - 8;
  const Tag<T> d;
  const Tag<Bits> du;
  auto squares = hn::Zero(d);
  auto least = hn::Zero(d);
  auto greatest = hn::Zero(d);
  auto logarithms = hn::Zero(du);
  LaneCounter<T> kept;
  LaneCounter<T> nonzero;
  for (int i = 0; i < count; i += kLanes<T>) {
    const auto all = hn::LoadU(d, x + i);
    auto inside = hn::And(hn::Gt(all, hn::Set(d, above)), hn::Lt(all, hn::Set(d, below)));
    if (count - i < kLanes<T>) inside = hn::And(inside, hn::FirstN(d, count - i));
    const auto value = hn::IfThenElseZero(inside, all);
    const auto size = hn::Abs(value);
    const auto scaled = hn::Mul(value, hn::Set(d, scale));
    kept.Add(inside);
    nonzero.Add(hn::Gt(size, hn::Zero(d)));
    squares = hn::MulAdd(scaled, scaled, squares);
    least = hn::Min(least, value);
    greatest = hn::Max(greatest, value);
    logarithms = hn::Add(logarithms, hn::ShiftRight<kDropped>(hn::BitCast(du, size)));
  }
  const auto total = static_cast<uint32_t>(hn::GetLane(hn::SumOfLanes(du, logarithms)));
  const auto terms = static_cast<uint32_t>(nonzero.Total());
  return {kept.Total(), Sum<T>(squares), hn::GetLane(hn::MinOfLanes(d, least)),
          Largest<T>(greatest),
          terms == 0 ? 0 : std::bit_cast<T>(static_cast<Bits>(total / terms) << kDropped)};
}

template <typename T>
void RaiseFloors(const float* noise, int count, T factor, T* floors) {
  constexpr T kLargest = std::numeric_limits<T>::max() / 4;
  const Tag<T> d;
  int i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) {
    const auto own =
        Load<T, Encoding::kFloat32>(nullptr, reinterpret_cast<const uint8_t*>(noise), i);
    const auto floor = hn::Min(hn::Mul(own, hn::Set(d, factor)), hn::Set(d, kLargest));
    hn::StoreU(hn::Max(floor, hn::LoadU(d, floors + i)), d, floors + i);
  }
  for (; i < count; ++i) floors[i] = std::max(floors[i], std::min(noise[i] * factor, kLargest));
}

// kPlain leaves out what only complex numbers, an atol or a tapered grid need.
template <typename T, Encoding kActual, Encoding kGolden, bool kPlain, bool kOnGrid = false>
Units<T> CountUnitsAs(const UnitsInput<T>& in, int count, T* errors) {
  const Tag<T> d;
  const UnitsInput<T> at = in;  // Stores to `errors` cannot alias a copy.
  const GridRounder<T> rounder(at.grid);
  const bool complex = !kPlain && at.size != nullptr;
  auto largest = hn::Zero(d);
  auto squares = hn::Zero(d);
  auto cross = hn::Zero(d);
  auto cross_squares = hn::Zero(d);
  auto weight = hn::Zero(d);
  auto of_zeros = hn::Zero(d);
  for (int i = 0; i < count; i += kLanes<T>) {
    const auto a = Load<T, kActual>(nullptr, at.a, i);
    const auto g = Load<T, kGolden>(nullptr, at.g, i);
    auto size = complex ? hn::LoadU(d, at.size + i) : hn::Abs(g);
    auto distance = complex ? hn::LoadU(d, at.distance + i) : hn::Abs(hn::Sub(a, g));
    auto residual = hn::Sub(a, kOnGrid ? g : rounder.Round(g));
    const auto scale = hn::Max(size, hn::LoadU(d, at.floor + i));
    if constexpr (!kPlain) {
      const auto less_atol = [&](hn::Vec<Tag<T>> x) HWY_ATTR {
        return hn::Max(hn::Sub(x, hn::Set(d, at.atol)), hn::Zero(d));
      };
      size = less_atol(size);
      distance = less_atol(distance);
      residual = hn::CopySign(less_atol(hn::Abs(residual)), residual);
    }
    auto inverse = hn::Div(hn::Set(d, 1), scale);
    auto error = hn::Mul(distance, inverse);
    of_zeros = hn::Max(of_zeros, hn::Mul(size, inverse));
    if (!kPlain && at.grid.tapered) {
      // However coarse the grid is, it explains no error that leaves no good bit.
      inverse = hn::Div(inverse, Taper<T>(scale));
      error =
          hn::IfThenElse(hn::Ge(error, hn::Set(d, kNoGoodBits)), error, hn::Mul(distance, inverse));
    }
    largest = hn::Max(largest, error);
    squares = hn::MulAdd(error, error, squares);
    hn::StoreU(error, d, errors + i);
    const auto signal = hn::Mul(g, inverse);
    const auto product = hn::Mul(hn::Mul(residual, inverse), signal);
    cross = hn::Add(cross, product);
    cross_squares = hn::MulAdd(product, product, cross_squares);
    weight = hn::MulAdd(signal, signal, weight);
  }
  return {Largest<T>(largest),   Sum<T>(squares), Sum<T>(cross),
          Sum<T>(cross_squares), Sum<T>(weight),  Largest<T>(of_zeros)};
}

template <typename T>
Units<T> CountUnits(const UnitsInput<T>& in, int count, T* errors) {
  constexpr Encoding kOwn = kOwnEncoding<T>;
  return in.size == nullptr && in.atol == 0 && !in.grid.tapered
             ? CountUnitsAs<T, kOwn, kOwn, true>(in, count, errors)
             : CountUnitsAs<T, kOwn, kOwn, false>(in, count, errors);
}

template <typename T>
UnitsFunction<T> FindCountUnits(Encoding actual, Encoding golden, bool on_grid) {
  using enum Encoding;
  UnitsFunction<T> found = nullptr;
  const auto offer = [&]<Encoding kActual, Encoding kGolden>() {
    if (actual == kActual && golden == kGolden && on_grid == (kActual == kGolden))
      found = CountUnitsAs<T, kActual, kGolden, true, kActual == kGolden>;
  };
  offer.template operator()<kOwnEncoding<T>, kOwnEncoding<T>>();
  if constexpr (std::is_same_v<T, float>) {
    offer.template operator()<kFloat16, kFloat16>();
    offer.template operator()<kFloat16, kFloat32>();
    offer.template operator()<kBfloat16, kBfloat16>();
    offer.template operator()<kBfloat16, kFloat32>();
  } else {
    offer.template operator()<kFloat32, kFloat64>();
  }
  return found;
}

}  // namespace precision::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
