// Quantised elements and their scales.

#if defined(PRECISION_CODES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PRECISION_CODES_INL_H_
#undef PRECISION_CODES_INL_H_
#else
#define PRECISION_CODES_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>

#include "server/core/kernels/decode-inl.h"
#include "server/core/kernels/grid-inl.h"
#include "server/core/kernels/kernels.h"
#include "server/core/kernels/lanes-inl.h"
#include "server/core/kernels/masks-inl.h"

HWY_BEFORE_NAMESPACE();
namespace precision::kernels::HWY_NAMESPACE {

// One vector of elements, and where each aims among the codes.
template <typename T>
struct Aims {
  using Vector = hn::Vec<Tag<T>>;

  HWY_INLINE Aims(const CodesInput<T>& in, const Codes& codes, int i) {
    const Tag<T> d;
    const auto stated =
        Load<T, Encoding::kFloat32>(nullptr, reinterpret_cast<const uint8_t*>(in.scale), i);
    const auto g = hn::LoadU(d, in.g + i);
    offset = in.zero_point == nullptr
                 ? hn::Zero(d)
                 : Load<T, Encoding::kFloat32>(nullptr,
                                               reinterpret_cast<const uint8_t*>(in.zero_point), i);
    vanished = hn::Eq(stated, hn::Zero(d));
    scale = hn::IfThenElse(vanished, hn::Set(d, codes.least_scale), stated);
    quotient = hn::IfThenZeroElse(hn::Eq(g, hn::Zero(d)), hn::Div(g, scale));
    aim = hn::Add(quotient, offset);
  }

  Vector scale;
  Vector offset;
  Vector quotient;
  Vector aim;
  hn::Mask<Tag<T>> vanished;  // Where the scale is 0.
};

// Stores x, brought within 0 and what a float holds.
template <typename T>
HWY_INLINE void StoreSizes(hn::Vec<Tag<T>> x, float* out) {
  const Tag<T> d;
  const hn::Rebind<float, Tag<T>> df;
  const auto size = hn::IfThenElseZero(hn::Gt(x, hn::Zero(d)), hn::Min(x, hn::Set(d, 1e38F)));
  if constexpr (sizeof(T) == sizeof(float)) {
    hn::StoreU(size, df, out);
  } else {
    hn::StoreU(hn::DemoteTo(df, size), df, out);
  }
}

template <typename T, bool kWhole>
void MarkWrongCodesAs(const CodesInput<T> in, const Codes codes, int count, uint64_t* mask,
                      float* sizes) {
  const Tag<T> d;
  const GridRounder<T> rounder(codes.grid);
  const auto zero = hn::Zero(d);
  const auto least = hn::Set(d, codes.least);
  const auto saturated = hn::Set(d, codes.saturated);
  const auto greatest = hn::Set(d, codes.greatest);
  // The addition covers the rounding of the quotient, so that a tie may go either way.
  const auto slack = hn::Set(d, codes.slack + 0x1p-22F);
  for (int i = 0; i < count; i += kLanes<T>) {
    const auto [scale, offset, quotient, aim, vanished] = Aims<T>(in, codes, i);
    StoreSizes<T>(hn::Abs(quotient), sizes + i);
    const auto a = hn::LoadU(d, in.a + i);
    // Most codes are the nearest ones, which takes no second division to see.
    auto nearest = hn::Min(hn::Max(aim, least), greatest);
    nearest = kWhole ? hn::Round(nearest) : rounder.Round(nearest);
    const auto miss = hn::Sub(hn::Mul(hn::Sub(nearest, offset), scale), a);
    if (hn::AllTrue(d, hn::AndNot(vanished, hn::Eq(miss, zero)))) {
      PutMask<T>(hn::Ne(zero, zero), i, mask);
      continue;
    }
    const auto size = hn::Min(hn::Abs(quotient), hn::Set(d, 1e38F));
    auto width = hn::Mul(size, slack);
    if (codes.atol > 0) width = hn::Add(width, hn::Div(hn::Set(d, codes.atol), hn::Abs(scale)));
    auto low = hn::Min(hn::Max(hn::Sub(aim, width), least), greatest);
    auto high = hn::Min(hn::Max(hn::Add(aim, width), saturated), greatest);
    auto code = hn::Add(hn::Div(a, scale), offset);
    if (codes.stochastic) {
      const auto low_step = kWhole ? hn::Set(d, 1) : rounder.Spacing(low);
      const auto high_step = kWhole ? hn::Set(d, 1) : rounder.Spacing(high);
      low = hn::Mul(hn::Floor(hn::Div(low, low_step)), low_step);
      high = hn::Mul(hn::Ceil(hn::Div(high, high_step)), high_step);
    } else {
      low = kWhole ? hn::Round(low) : rounder.Round(low);
      high = kWhole ? hn::Round(high) : rounder.Round(high);
    }
    code = kWhole ? hn::Round(code) : rounder.Round(code);
    const auto fits = hn::AndNot(vanished, hn::And(hn::Ge(code, low), hn::Le(code, high)));
    const auto underflowed = hn::And(vanished, hn::Le(hn::Sub(size, width), greatest));
    PutMask<T>(hn::Not(hn::Or(fits, underflowed)), i, mask);
  }
}

template <typename T>
void MarkWrongCodes(const CodesInput<T>& in, const Codes& codes, int count, uint64_t* mask,
                    float* sizes) {
  (codes.whole ? MarkWrongCodesAs<T, true> : MarkWrongCodesAs<T, false>)(in, codes, count, mask,
                                                                         sizes);
}

template <typename T>
void PlaceAmongCodes(const CodesInput<T>& in, const Codes& codes, int count, float* above,
                     float* below) {
  const Tag<T> d;
  for (int i = 0; i < count; i += kLanes<T>) {
    const auto aim = Aims<T>(in, codes, i).aim;
    StoreSizes<T>(hn::Sub(aim, hn::Set(d, codes.least)), above + i);
    StoreSizes<T>(hn::Sub(hn::Set(d, codes.greatest), aim), below + i);
  }
}

template <typename T>
RoundingSums SumRounding(const CodesInput<T>& in, const Codes& codes, int count) {
  const Tag<T> d;
  const GridRounder<T> rounder(codes.grid);
  const auto one = hn::Set(d, 1);
  auto upwards = hn::Zero(d);
  auto outwards = hn::Zero(d);
  auto squares = hn::Zero(d);
  auto expected = hn::Zero(d);
  auto sizes = hn::Zero(d);
  for (int i = 0; i < count; i += kLanes<T>) {
    const auto [scale, offset, quotient, aim, vanished] = Aims<T>(in, codes, i);
    const auto inside =
        hn::And(hn::Gt(aim, hn::Set(d, codes.saturated)), hn::Lt(aim, hn::Set(d, codes.greatest)));
    const auto counts =
        hn::AndNot(vanished, hn::And(inside, hn::Gt(hn::Abs(quotient), hn::Zero(d))));
    const auto step = codes.whole ? one : rounder.Spacing(aim);
    const auto off = hn::Sub(hn::Div(hn::LoadU(d, in.a + i), scale), quotient);
    // A code that is further off is a mismatch, and should not pass for a bias too.
    const auto error =
        hn::IfThenElseZero(counts, hn::Min(hn::Max(hn::Div(off, step), hn::Neg(one)), one));
    const auto steps = hn::Div(aim, step);
    const auto fraction = hn::IfThenElseZero(counts, hn::Sub(steps, hn::Floor(steps)));
    upwards = hn::Add(upwards, error);
    outwards = hn::Add(outwards, hn::Xor(error, hn::And(quotient, hn::SignBit(d))));
    squares = hn::MulAdd(error, error, squares);
    expected = hn::MulAdd(fraction, hn::Sub(one, fraction), expected);
    sizes = hn::Add(sizes, hn::IfThenElseZero(counts, hn::Div(hn::Abs(quotient), step)));
  }
  return {Sum<T>(upwards), Sum<T>(outwards), Sum<T>(squares), Sum<T>(expected), Sum<T>(sizes)};
}

template <typename T>
void Dequantise(const T* codes, const T* zero_points, int count, T* scaled) {
  const Tag<T> d;
  int i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) {
    auto code = hn::LoadU(d, codes + i);
    if (zero_points != nullptr) code = hn::Sub(code, hn::LoadU(d, zero_points + i));
    hn::StoreU(hn::Mul(code, hn::LoadU(d, scaled + i)), d, scaled + i);
  }
  for (; i < count; ++i) scaled[i] *= zero_points != nullptr ? codes[i] - zero_points[i] : codes[i];
}

template <typename T>
void Repeat(const T* values, int width, int count, T* out) {
  if (width % kLanes<T> != 0) {
    for (int run = 0; run < count; ++run, out += width) Fill(values[run], width, out);
    return;
  }
  for (int run = 0; run < count; ++run) {
    const auto all = hn::Set(Tag<T>(), values[run]);
    for (int i = 0; i < width; i += kLanes<T>, out += kLanes<T>) hn::StoreU(all, Tag<T>(), out);
  }
}

template <typename T>
void RaisePeaks(const T* x, int width, int count, T* peaks) {
  const Tag<T> d;
  int run = 0;
  for (; width == 1 && run + kLanes<T> <= count; run += kLanes<T>, x += kLanes<T>)
    hn::StoreU(hn::Max(hn::LoadU(d, x), hn::LoadU(d, peaks + run)), d, peaks + run);
  for (; run < count; ++run, x += width) {
    auto peak = hn::Set(d, peaks[run]);
    int i = 0;
    for (; i + kLanes<T> <= width; i += kLanes<T>) peak = hn::Max(peak, hn::LoadU(d, x + i));
    if (i < width)
      peak = hn::Max(peak, hn::IfThenElseZero(hn::FirstN(d, width - i), hn::LoadU(d, x + i)));
    peaks[run] = Largest<T>(peak);
  }
}

}  // namespace precision::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
