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
#include "server/core/kernels/measure-inl.h"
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
void RaiseFloors(const T* floors, const float* noise, int count, T factor, T least, T* out) {
  constexpr T kLargest = std::numeric_limits<T>::max() / 4;
  const Tag<T> d;
  const auto* const bytes = reinterpret_cast<const uint8_t*>(noise);
  for (int i = 0; i < count; i += kLanes<T>) {
    ReadAhead<Encoding::kFloat32>(bytes, i);
    const auto own = hn::Mul(Load<T, Encoding::kFloat32>(nullptr, bytes, i), hn::Set(d, factor));
    const auto floor = hn::Max(hn::Min(own, hn::Set(d, kLargest)), hn::LoadU(d, floors + i));
    hn::StoreU(hn::Max(floor, hn::Set(d, least)), d, out + i);
  }
}

// What becomes Units, lane by lane. kPlain leaves out what only complex numbers, an atol or a
// tapered grid need.
template <typename T, bool kPlain, bool kOnGrid>
class UnitLanes {
 public:
  using Vector = hn::Vec<Tag<T>>;

  HWY_INLINE explicit UnitLanes(const UnitsInput<T>& in)
      : in_(in),
        rounder_(in.grid),
        largest_(hn::Zero(d_)),
        squares_(largest_),
        cross_(largest_),
        cross_squares_(largest_),
        weight_(largest_),
        of_zeros_(largest_) {}

  // Takes the elements from `i` on, and writes their errors.
  HWY_INLINE void Add(Vector a, Vector g, int i, T* errors) {
    const bool complex = !kPlain && in_.size != nullptr;
    auto size = complex ? hn::LoadU(d_, in_.size + i) : hn::Abs(g);
    auto distance = complex ? hn::LoadU(d_, in_.distance + i) : hn::Abs(hn::Sub(a, g));
    auto residual = hn::Sub(a, kOnGrid ? g : rounder_.Round(g));
    const auto scale = hn::Max(size, hn::LoadU(d_, in_.floor + i));
    if constexpr (!kPlain) {
      size = LessAtol(size);
      distance = LessAtol(distance);
      residual = hn::CopySign(LessAtol(hn::Abs(residual)), residual);
    }
    auto inverse = hn::Div(hn::Set(d_, 1), scale);
    auto error = hn::Mul(distance, inverse);
    of_zeros_ = hn::Max(of_zeros_, hn::Mul(size, inverse));
    if (!kPlain && in_.grid.tapered) {
      // However coarse the grid is, it explains no error that leaves no good bit.
      inverse = hn::Div(inverse, Taper<T>(scale));
      error = hn::IfThenElse(hn::Ge(error, hn::Set(d_, kNoGoodBits)), error,
                             hn::Mul(distance, inverse));
    }
    largest_ = hn::Max(largest_, error);
    squares_ = hn::MulAdd(error, error, squares_);
    hn::StoreU(error, d_, errors + i);
    const auto signal = hn::Mul(g, inverse);
    const auto product = hn::Mul(hn::Mul(residual, inverse), signal);
    cross_ = hn::Add(cross_, product);
    cross_squares_ = hn::MulAdd(product, product, cross_squares_);
    weight_ = hn::MulAdd(signal, signal, weight_);
  }

  HWY_INLINE Units<T> Total() const {
    return {Largest<T>(largest_),   Sum<T>(squares_), Sum<T>(cross_),
            Sum<T>(cross_squares_), Sum<T>(weight_),  Largest<T>(of_zeros_)};
  }

 private:
  HWY_INLINE Vector LessAtol(Vector x) const {
    return hn::Max(hn::Sub(x, hn::Set(d_, in_.atol)), hn::Zero(d_));
  }

  Tag<T> d_;
  UnitsInput<T> in_;  // Stores to `errors` cannot alias a copy.
  GridRounder<T> rounder_;
  Vector largest_;
  Vector squares_;
  Vector cross_;
  Vector cross_squares_;
  Vector weight_;
  Vector of_zeros_;
};

template <typename T, Encoding kActual, Encoding kGolden, bool kPlain, bool kOnGrid = false>
Units<T> CountUnitsAs(const UnitsInput<T>& in, int count, T* errors) {
  UnitLanes<T, kPlain, kOnGrid> units(in);
  const uint8_t* const a = in.a;
  const uint8_t* const g = in.g;
  for (int i = 0; i < count; i += kLanes<T>)
    units.Add(Load<T, kActual>(nullptr, a, i), Load<T, kGolden>(nullptr, g, i), i, errors);
  return units.Total();
}

template <typename T, Encoding kActual, Encoding kGolden, bool kOnGrid, Divisor kDivisor>
Errors<T> MeasureAndCount(const UnitsInput<T>& in, int count, const Relative<T>& relative, T* rel,
                          Units<T>& counted, T* errors) {
  UnitLanes<T, true, kOnGrid> units(in);
  ErrorLanes<T, kDivisor, Extra::kNone> measured(relative, {});
  const uint8_t* const a = in.a;
  const uint8_t* const g = in.g;
  for (int i = 0; i < count; i += kLanes<T>) {
    const auto actual = Load<T, kActual>(nullptr, a, i);
    const auto golden = Load<T, kGolden>(nullptr, g, i);
    ReadAhead<kActual>(a, i);
    // The rows' scales are measured ahead of the tiles, in a loop too short to hide a wait.
    ReadAhead<kGolden>(g, i + kLongestSegment);
    measured.Add(hn::Sub(actual, golden), golden, rel + i);
    units.Add(actual, golden, i, errors);
  }
  counted = units.Total();
  return measured.Total(count);
}

template <typename T>
Units<T> CountUnits(const UnitsInput<T>& in, int count, T* errors) {
  constexpr Encoding kOwn = kOwnEncoding<T>;
  return in.size == nullptr && in.atol == 0 && !in.grid.tapered
             ? CountUnitsAs<T, kOwn, kOwn, true>(in, count, errors)
             : CountUnitsAs<T, kOwn, kOwn, false>(in, count, errors);
}

// Calls `choose` with the template arguments of these numbers, if they have loops of their own.
template <typename T, typename Choose>
void IfCommon(Encoding actual, Encoding golden, bool on_grid, const Choose& choose) {
  using enum Encoding;
  const auto offer = [&]<Encoding kActual, Encoding kGolden, bool kOnGrid>() {
    if (actual == kActual && golden == kGolden && on_grid == kOnGrid)
      choose.template operator()<kActual, kGolden, kOnGrid>();
  };
  offer.template operator()<kOwnEncoding<T>, kOwnEncoding<T>, true>();
  offer.template operator()<kOwnEncoding<T>, kOwnEncoding<T>, false>();
  if constexpr (std::is_same_v<T, float>) {
    offer.template operator()<kFloat16, kFloat16, true>();
    offer.template operator()<kFloat16, kFloat32, false>();
    offer.template operator()<kBfloat16, kBfloat16, true>();
    offer.template operator()<kBfloat16, kFloat32, false>();
  } else {
    offer.template operator()<kFloat32, kFloat64, false>();
  }
}

template <typename T>
UnitsFunction<T> FindCountUnits(Encoding actual, Encoding golden, bool on_grid) {
  UnitsFunction<T> found = nullptr;
  IfCommon<T>(actual, golden, on_grid, [&]<Encoding kActual, Encoding kGolden, bool kOnGrid>() {
    found = CountUnitsAs<T, kActual, kGolden, true, kOnGrid>;
  });
  return found;
}

template <typename T>
MeasureWithUnits<T> FindMeasureWithUnits(Encoding actual, Encoding golden, bool on_grid,
                                         const Relative<T>& relative) {
  MeasureWithUnits<T> found = nullptr;
  if (relative.shifted || relative.small_values) return found;
  IfCommon<T>(actual, golden, on_grid, [&]<Encoding kActual, Encoding kGolden, bool kOnGrid>() {
    found = relative.lean ? MeasureAndCount<T, kActual, kGolden, kOnGrid, Divisor::kNone>
                          : MeasureAndCount<T, kActual, kGolden, kOnGrid, Divisor::kPlain>;
  });
  return found;
}

}  // namespace precision::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
