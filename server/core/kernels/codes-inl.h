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
    const auto stated =
        Load<T, Encoding::kFloat32>(nullptr, reinterpret_cast<const uint8_t*>(in.scale), i);
    const auto offset = in.zero_point == nullptr
                            ? zero
                            : Load<T, Encoding::kFloat32>(
                                  nullptr, reinterpret_cast<const uint8_t*>(in.zero_point), i);
    const auto vanished = hn::Eq(stated, zero);
    const auto scale = hn::IfThenElse(vanished, hn::Set(d, codes.least_scale), stated);
    const auto g = hn::LoadU(d, in.g + i);
    const auto quotient = hn::IfThenZeroElse(hn::Eq(g, zero), hn::Div(g, scale));
    const auto size = hn::Min(hn::Abs(quotient), hn::Set(d, 1e38F));
    const hn::Rebind<float, Tag<T>> df;
    if constexpr (sizeof(T) == sizeof(float)) {
      hn::StoreU(size, df, sizes + i);
    } else {
      hn::StoreU(hn::DemoteTo(df, size), df, sizes + i);
    }
    const auto aim = hn::Add(quotient, offset);
    const auto a = hn::LoadU(d, in.a + i);
    // Most codes are the nearest ones, which takes no second division to see.
    auto nearest = hn::Min(hn::Max(aim, least), greatest);
    nearest = kWhole ? hn::Round(nearest) : rounder.Round(nearest);
    const auto miss = hn::Sub(hn::Mul(hn::Sub(nearest, offset), scale), a);
    if (hn::AllTrue(d, hn::AndNot(vanished, hn::Eq(miss, zero)))) {
      PutMask<T>(hn::Ne(zero, zero), i, mask);
      continue;
    }
    auto width = hn::Mul(size, slack);
    if (codes.atol > 0) width = hn::Add(width, hn::Div(hn::Set(d, codes.atol), hn::Abs(scale)));
    auto low = hn::Min(hn::Max(hn::Sub(aim, width), least), greatest);
    auto high = hn::Min(hn::Max(hn::Add(aim, width), saturated), greatest);
    auto code = hn::Add(hn::Div(a, scale), offset);
    low = kWhole ? hn::Round(low) : rounder.Round(low);
    high = kWhole ? hn::Round(high) : rounder.Round(high);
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
