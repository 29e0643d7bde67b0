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
  HWY_INLINE T operator[](int row) const { return values_[row]; }

  template <bool kLargest = false>
  HWY_INLINE void Fold(int vectors) {
    for (int width = kLanes<T>; width > 1; width /= 2) {
      if (vectors % 2 == 1) Put(vectors, hn::Zero(Tag<T>()));
      vectors = (vectors + 1) / 2;
      for (ptrdiff_t i = 0; i < vectors; ++i) {
        Vector even;
        Vector odd;
        hn::LoadInterleaved2(Tag<T>(), values_ + 2 * i * kLanes<T>, even, odd);
        Put(i, kLargest ? hn::Max(even, odd) : hn::Add(even, odd));
      }
    }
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

template <typename T, Encoding kEncoding, bool kSkipsNonfinite>
uint32_t ScaleRows(const Rows<T>& given, RowScale<T>* scales) {
  using Bits = hwy::MakeSigned<T>;
  // The exponent and the 7 bits after it are a logarithm, with straight lines between its octaves.
  constexpr int kDropped = std::numeric_limits<T>::digits - 8;
  const Rows<T> rows = given;
  const Tag<T> d;
  const Tag<Bits> di;
  RowVectors<T> all_squares;
  RowVectors<T> tops;
  RowVectors<Bits> all_logarithms;
  // The values that are not 0, and above bit 16 those that are not finite.
  RowVectors<Bits> counts;
  for (int row = 0; row < rows.count; ++row) {
    auto squares = hn::Zero(d);
    auto top = hn::Zero(d);
    auto logarithms = hn::Zero(di);
    auto count = hn::Zero(di);
    for (int i = 0; i < rows.length; i += kLanes<T>) {
      ReadAhead<kEncoding>(rows.bytes, row * rows.length + i);
      auto size = Magnitudes<T, kEncoding>(rows, row, i, hn::Zero(d));
      if constexpr (kSkipsNonfinite) {
        const auto finite = hn::Lt(size, hn::Set(d, std::numeric_limits<T>::infinity()));
        size = hn::IfThenElseZero(finite, size);
        count =
            hn::Add(count, hn::IfThenZeroElse(hn::RebindMask(di, finite), hn::Set(di, 1 << 16)));
      }
      squares = hn::MulAdd(size, size, squares);
      top = hn::Max(top, size);
      logarithms = hn::Add(logarithms, hn::ShiftRight<kDropped>(hn::BitCast(di, size)));
      count = hn::Add(count, hn::Min(hn::BitCast(di, size), hn::Set(di, 1)));
    }
    all_squares.Put(row, squares);
    tops.Put(row, top);
    all_logarithms.Put(row, logarithms);
    counts.Put(row, count);
  }
  all_squares.Fold(rows.count);
  tops.template Fold<true>(rows.count);
  all_logarithms.Fold(rows.count);
  counts.Fold(rows.count);

  uint32_t others = 0;
  for (int row = 0; row < rows.count; ++row) {
    const T top = tops[row];
    const T squares = all_squares[row];
    if (HWY_LIKELY(top >= T{0x1p-40} && squares <= T{0x1p80}) &&
        !HasGap<T, kEncoding>(rows, row, top)) {
      const auto count = static_cast<uint32_t>(counts[row]);
      const Bits mean = static_cast<uint32_t>(all_logarithms[row]) / (count & 0xFFFF);
      scales[row].Set(std::sqrt(squares / static_cast<T>(rows.length - (count >> 16))),
                      std::bit_cast<T>(mean << kDropped), rows.least_scale);
    } else if (top <= rows.least_scale && !std::isnan(squares)) {
      scales[row].Set(0, 0, rows.least_scale);
    } else {
      others |= uint32_t{1} << row;
    }
  }
  return others;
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
bool SpreadScales(const RowScale<T>* rows, T RowScale<T>::*scale, int first, int count, T* out) {
  bool differ = false;
  for (int at = 0; at < count; ++rows) {
    const int end = std::min(count, rows->end - first);
    const auto all = hn::Set(Tag<T>(), rows->*scale);
    differ |= rows->typical < rows->plain;
    for (int i = at; i < end; i += kLanes<T>) hn::StoreU(all, Tag<T>(), out + i);
    at = end;
  }
  return differ;
}

}  // namespace precision::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
