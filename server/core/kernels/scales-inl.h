// The scales of many rows at once.

#if defined(PRECISION_SCALES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PRECISION_SCALES_INL_H_
#undef PRECISION_SCALES_INL_H_
#else
#define PRECISION_SCALES_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <type_traits>

#include "server/core/kernels/decode-inl.h"
#include "server/core/kernels/lanes-inl.h"
#include "server/core/kernels/units.h"

HWY_BEFORE_NAMESPACE();
namespace precision::kernels::HWY_NAMESPACE {

// One vector for each row, which Fold turns into one number for each. Folding all the rows together
// takes a few instructions a row, where reducing each vector on its own takes tens.
template <typename T>
class RowVectors {
 public:
  using Vector = hn::Vec<Tag<T>>;

  HWY_INLINE void Put(ptrdiff_t row, Vector lanes) {
    hn::Store(lanes, Tag<T>(), values_ + row * kLanes<T>);
  }
  // These two are for after Fold.
  HWY_INLINE T operator[](int row) const { return values_[row]; }
  HWY_INLINE Vector From(int row) const { return hn::Load(Tag<T>(), values_ + row); }

  template <bool kLargest = false>
  HWY_INLINE void Fold([[maybe_unused]] int vectors) {
#if HWY_TARGET != HWY_SCALAR
    const Tag<T> d;
    for (int width = kLanes<T>; width > 1; width /= 2) {
      if (vectors % 2 == 1) Put(vectors, hn::Zero(d));
      vectors = (vectors + 1) / 2;
      for (ptrdiff_t i = 0; i < vectors; ++i) {
        const Vector low = hn::Load(d, values_ + 2 * i * kLanes<T>);
        const Vector high = hn::Load(d, values_ + (2 * i + 1) * kLanes<T>);
        const Vector even = hn::ConcatEven(d, high, low);
        const Vector odd = hn::ConcatOdd(d, high, low);
        Put(i, kLargest ? hn::Max(even, odd) : hn::Add(even, odd));
      }
    }
#endif
  }

 private:
  alignas(64) T values_[kRowsAtOnce * kLanes<T>];
};

// The magnitudes from element `i` of a row on, with `blank` past its end.
template <typename T, Encoding kEncoding>
HWY_INLINE hn::Vec<Tag<T>> Magnitudes(const Rows<T>& rows, int row, int i, hn::Vec<Tag<T>> blank) {
  const auto size = hn::Abs(Load<T, kEncoding>(nullptr, rows.bytes, row * rows.length + i));
  if (HWY_LIKELY(i + kLanes<T> <= rows.length)) return size;
  return hn::IfThenElse(hn::FirstN(Tag<T>(), rows.length - i), size, blank);
}

// Whether some values are dwarfed by `top`, and none lies between them and those near it. Nearly
// every row shows in its first vector that this is not so.
template <typename T, Encoding kEncoding>
HWY_INLINE bool HasGap(const Rows<T>& rows, int row, T top) {
  const Tag<T> d;
  bool dwarfed = false;
  for (int i = 0; i < rows.length; i += kLanes<T>) {
    const auto size = Magnitudes<T, kEncoding>(rows, row, i, hn::Set(d, top));
    const auto below = hn::Lt(size, hn::Set(d, top / 2));
    if (!hn::AllFalse(d, hn::And(below, hn::Ge(size, hn::Set(d, top / kDwarfs))))) return false;
    dwarfed = dwarfed || !hn::AllFalse(d, below);
  }
  return dwarfed;
}

// The sums of one row, lane by lane.
template <typename T, bool kSkipsNonfinite, bool kTypical>
struct RowLanes {
  using Bits = hwy::MakeSigned<T>;
  // The exponent and the 7 bits after it are a logarithm, with straight lines between its octaves.
  static constexpr int kDropped = std::numeric_limits<T>::digits - 8;

  HWY_INLINE RowLanes()
      : squares(hn::Zero(d)), top(squares), logarithms(hn::Zero(di)), count(logarithms) {}

  HWY_INLINE void Add(hn::Vec<Tag<T>> size) {
    if constexpr (kSkipsNonfinite) {
      const auto finite = hn::Lt(size, hn::Set(d, std::numeric_limits<T>::infinity()));
      size = hn::IfThenElseZero(finite, size);
      count = hn::Add(count, hn::IfThenZeroElse(hn::RebindMask(di, finite), hn::Set(di, 1 << 16)));
    }
    squares = hn::MulAdd(size, size, squares);
    top = hn::Max(top, size);
    if constexpr (kTypical) {
      logarithms = hn::Add(logarithms, hn::ShiftRight<kDropped>(hn::BitCast(di, size)));
      count = hn::Add(count, hn::Min(hn::BitCast(di, size), hn::Set(di, 1)));
    }
  }

  Tag<T> d;
  Tag<Bits> di;
  hn::Vec<Tag<T>> squares;
  hn::Vec<Tag<T>> top;
  hn::Vec<Tag<Bits>> logarithms;
  // The values that are not 0, and above bit 16 those that are not finite.
  hn::Vec<Tag<Bits>> count;
};

template <typename T, Encoding kEncoding, bool kSkipsNonfinite, bool kTypical>
uint32_t ScaleRowsAs(const Rows<T>& given, RowScale<T>* scales) {
  using Lanes = RowLanes<T, kSkipsNonfinite, kTypical>;
  using Bits = hwy::MakeSigned<T>;
  constexpr bool kCounts = kTypical || kSkipsNonfinite;
  const Rows<T> rows = given;
  const Tag<T> d;
  const Tag<Bits> di;
  RowVectors<T> all_squares;
  RowVectors<T> tops;
  RowVectors<Bits> all_logarithms;
  RowVectors<Bits> counts;
  for (int row = 0; row < rows.count; ++row) {
    // Two sets of sums, so that neither waits for its own last step.
    Lanes even;
    Lanes odd;
    int i = 0;
    for (const int at = row * rows.length; i + 2 * kLanes<T> <= rows.length; i += 2 * kLanes<T>) {
      even.Add(hn::Abs(Load<T, kEncoding>(nullptr, rows.bytes, at + i)));
      odd.Add(hn::Abs(Load<T, kEncoding>(nullptr, rows.bytes, at + i + kLanes<T>)));
    }
    for (; i < rows.length; i += kLanes<T>)
      even.Add(Magnitudes<T, kEncoding>(rows, row, i, hn::Zero(d)));
    all_squares.Put(row, hn::Add(even.squares, odd.squares));
    tops.Put(row, hn::Max(even.top, odd.top));
    if constexpr (kTypical) all_logarithms.Put(row, hn::Add(even.logarithms, odd.logarithms));
    if constexpr (kCounts) counts.Put(row, hn::Add(even.count, odd.count));
  }
  all_squares.Fold(rows.count);
  tops.template Fold<true>(rows.count);
  if constexpr (kTypical) all_logarithms.Fold(rows.count);
  if constexpr (kCounts) counts.Fold(rows.count);

  alignas(64) T root_mean_squares[kRowsAtOnce];
  alignas(64) T geometric_means[kRowsAtOnce];
  for (int row = 0; row < rows.count; row += kLanes<T>) {
    auto finite = hn::Set(di, rows.length);
    if constexpr (kSkipsNonfinite) finite = hn::Sub(finite, hn::ShiftRight<16>(counts.From(row)));
    auto mean = hn::Sqrt(hn::Div(all_squares.From(row), hn::ConvertTo(d, finite)));
    hn::Store(mean, d, root_mean_squares + row);
    if constexpr (kTypical) {
      const auto terms = hn::Max(hn::And(counts.From(row), hn::Set(di, 0xFFFF)), hn::Set(di, 1));
      const auto logarithm = hn::ConvertTo(
          di, hn::Div(hn::ConvertTo(d, all_logarithms.From(row)), hn::ConvertTo(d, terms)));
      mean = hn::BitCast(d, hn::ShiftLeft<Lanes::kDropped>(logarithm));
    }
    hn::Store(mean, d, geometric_means + row);
  }

  uint32_t others = 0;
  for (int row = 0; row < rows.count; ++row) {
    const T top = tops[row];
    const T squares = all_squares[row];
    if (HWY_LIKELY(top >= T{0x1p-40} && squares <= T{0x1p80}) &&
        !HasGap<T, kEncoding>(rows, row, top)) {
      scales[row].Set(root_mean_squares[row], geometric_means[row], rows.least_scale);
    } else if (top <= rows.least_scale && !std::isnan(squares)) {
      scales[row].Set(0, 0, rows.least_scale);
    } else {
      others |= uint32_t{1} << row;
    }
  }
  return others;
}

template <typename T, Encoding kEncoding, bool kSkipsNonfinite>
uint32_t ScaleRows(const Rows<T>& rows, RowScale<T>* scales) {
  return rows.wants_typical ? ScaleRowsAs<T, kEncoding, kSkipsNonfinite, true>(rows, scales)
                            : ScaleRowsAs<T, kEncoding, kSkipsNonfinite, false>(rows, scales);
}

template <typename T>
ScaleFunction<T> FindScaleRows(Encoding encoding) {
  using enum Encoding;
  if (encoding == kOwnEncoding<T>) return ScaleRows<T, kOwnEncoding<T>, false>;
  if constexpr (std::is_same_v<T, float>) {
    if (encoding == kFloat16) return ScaleRows<T, kFloat16, false>;
    if (encoding == kBfloat16) return ScaleRows<T, kBfloat16, false>;
  }
  return nullptr;
}

template <typename T>
SpreadRows<T> SpreadScales(const RowScale<T>* rows, T RowScale<T>::*scale, int first, int count,
                           T* out) {
  SpreadRows<T> spread{rows->*scale, false};
  for (int at = 0; at < count; ++rows) {
    const int end = std::min(count, rows->end - first);
    const auto all = hn::Set(Tag<T>(), rows->*scale);
    spread = {std::min(spread.least, rows->*scale), spread.differ || rows->typical < rows->plain};
    for (int i = at; i < end; i += kLanes<T>) hn::StoreU(all, Tag<T>(), out + i);
    at = end;
  }
  return spread;
}

}  // namespace precision::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
