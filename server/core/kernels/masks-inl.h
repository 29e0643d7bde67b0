// Kernels that make and use masks of elements.

#if defined(PRECISION_MASKS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PRECISION_MASKS_INL_H_
#undef PRECISION_MASKS_INL_H_
#else
#define PRECISION_MASKS_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <limits>

#include "server/core/kernels/decode-inl.h"
#include "server/core/kernels/kernels.h"
#include "server/core/kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace precision::kernels::HWY_NAMESPACE {

template <typename T>
Excess<T> MarkOutside(const T* diff, const T* g, int count, const Bound<T>& bound, uint64_t* mask) {
  const Tag<T> d;
  const auto atol = hn::Set(d, bound.either ? 0 : bound.atol);
  const auto rtol = hn::Set(d, bound.rtol);
  const auto floor = hn::Set(d, bound.either ? bound.atol : 0);
  auto used = hn::Zero(d);
  auto needed_atol = hn::Zero(d);
  auto needed_rtol = hn::Zero(d);
  // With `either` the two tolerances are alternatives, so neither gets help from the other.
  const auto helping_rtol = hn::Set(d, bound.either ? 0 : bound.rtol);
#pragma GCC unroll 2
  for (int i = 0; i < count; i += kLanes<T>) {
    const auto golden = hn::LoadU(d, g + i);
    const auto size = hn::Abs(golden);
    const auto error = hn::Abs(hn::LoadU(d, diff + i));
    const auto allowed = hn::Max(floor, hn::Add(atol, hn::Mul(rtol, size)));
    const auto outside = hn::Gt(error, allowed);
    used = hn::Max(used, hn::IfThenElseZero(hn::Gt(error, hn::Zero(d)), hn::Div(error, allowed)));
    needed_atol = hn::Max(needed_atol,
                          hn::IfThenElseZero(outside, hn::Sub(error, hn::Mul(helping_rtol, size))));
    needed_rtol =
        hn::Max(needed_rtol, hn::IfThenElseZero(outside, hn::Div(hn::Sub(error, atol), size)));
    PutMask<T>(outside, i, mask);
  }
  return {Largest<T>(used), Largest<T>(needed_atol), Largest<T>(needed_rtol)};
}

template <typename T>
void MarkSmallErrors(const T* diff, const T* g, int count, T small, T max_error, uint64_t* mask) {
  const Tag<T> d;
#pragma GCC unroll 4
  for (int i = 0; i < count; i += kLanes<T>) {
    PutMask<T>(hn::And(hn::Lt(hn::Abs(hn::LoadU(d, g + i)), hn::Set(d, small)),
                       hn::Gt(hn::Abs(hn::LoadU(d, diff + i)), hn::Set(d, max_error))),
               i, mask);
  }
}

template <typename T>
void MarkMagnitudeAtLeast(const T* x, int count, T limit, uint64_t* mask) {
  const Tag<T> d;
#pragma GCC unroll 8
  for (int i = 0; i < count; i += kLanes<T>) {
    PutMask<T>(hn::Ge(hn::Abs(hn::LoadU(d, x + i)), hn::Set(d, limit)), i, mask);
  }
}

template <typename T>
T MarkLost(const T* diff, const T* g, int count, T least, uint64_t* mask) {
  const Tag<T> d;
  auto largest = hn::Zero(d);
  for (int i = 0; i < count; i += kLanes<T>) {
    const auto size = hn::Abs(hn::LoadU(d, g + i));
    const auto lost =
        hn::And(hn::Ge(size, hn::Set(d, least)),
                hn::Ge(hn::Abs(hn::LoadU(d, diff + i)), hn::Mul(size, hn::Set(d, kNoGoodBits))));
    largest = hn::Max(largest, hn::IfThenElseZero(lost, size));
    PutMask<T>(lost, i, mask);
  }
  return Largest<T>(largest);
}

template <typename T>
void MarkEqual(const T* x, const T* y, int count, uint64_t* mask) {
  const Tag<T> d;
#pragma GCC unroll 8
  for (int i = 0; i < count; i += kLanes<T>) {
    PutMask<T>(hn::Eq(hn::LoadU(d, x + i), hn::LoadU(d, y + i)), i, mask);
  }
}

template <typename T>
void MarkNonfinite(const T* x, int count, uint64_t* mask) {
  const Tag<T> d;
  const auto largest = hn::Set(d, std::numeric_limits<T>::max());
#pragma GCC unroll 8
  for (int i = 0; i < count; i += kLanes<T>) {
    PutMask<T>(hn::Le(hn::Abs(hn::LoadU(d, x + i)), largest), i, mask);
  }
  for (int word = 0; word < count / 64; ++word) mask[word] = ~mask[word];
}

template <typename T>
void Blank(const T* x, const uint64_t* mask, int count, T fill, T* out) {
  const Tag<T> d;
  for (int first = 0; first < count; first += 64) {
    const uint64_t word = mask[first / 64];
#pragma GCC unroll 8
    for (int i = 0; i < 64; i += kLanes<T>) {
      ReadAhead<kOwnEncoding<T>>(reinterpret_cast<const uint8_t*>(x), first + i);
      const auto v = hn::LoadU(d, x + first + i);
      hn::StoreU(hn::IfThenElse(MaskFromWord<T>(word >> i), hn::Set(d, fill), v), d,
                 out + first + i);
    }
  }
}

template <typename T>
void Fill(T value, int count, T* out) {
  if (count < kLanes<T>) return static_cast<void>(std::fill_n(out, count, value));
  const auto all = hn::Set(Tag<T>(), value);
#pragma GCC unroll 4
  for (int i = 0; i < count - kLanes<T>; i += kLanes<T>) hn::StoreU(all, Tag<T>(), out + i);
  hn::StoreU(all, Tag<T>(), out + count - kLanes<T>);
}

inline int CountMarked(const uint64_t* mask) {
  size_t total = 0;
  for (int word = 0; word < kMaskWords; ++word) total += hwy::PopCount(mask[word]);
  return static_cast<int>(total);
}

// At least 56 bits of `mask`, from bit `first` on.
HWY_INLINE uint64_t BitsFrom(const uint64_t* mask, int64_t first) {
  uint64_t word = 0;
  std::memcpy(&word, reinterpret_cast<const uint8_t*>(mask) + (first >> 3), sizeof word);
  return word >> (first & 7);
}

inline void AddBitsToCounters(const uint64_t* mask, int64_t first, int64_t count,
                              uint32_t* counters) {
  const Tag<uint32_t> d;
  for (int64_t at = 0; at < count; at += 32) {
    const int64_t here = std::min<int64_t>(32, count - at);
    uint64_t word = BitsFrom(mask, first + at) & ((uint64_t{1} << here) - 1);
    // With wide vectors, adding zeros is cheaper than a branch that cannot be predicted.
    if (here == 32 && (kLanes<uint32_t> >= 8 || hwy::PopCount(word) > 3)) {
#pragma GCC unroll 8
      for (int i = 0; i < 32; i += kLanes<uint32_t>) {
        const auto minus_ones = hn::VecFromMask(d, MaskFromWord<uint32_t>(word >> i));
        hn::StoreU(hn::Sub(hn::LoadU(d, counters + at + i), minus_ones), d, counters + at + i);
      }
    } else {
      for (; word != 0; word &= word - 1) ++counters[at + __builtin_ctzll(word)];
    }
  }
}

inline void AddBitCountsToCounters(const uint64_t* mask, int64_t first, int64_t width,
                                   int64_t groups, int64_t* counters) {
  for (int64_t group = 0; group < groups; ++group) {
    size_t total = 0;
    for (int64_t left = width; left > 0;) {
      const int64_t here = std::min<int64_t>(56, left);
      total += hwy::PopCount(BitsFrom(mask, first) << (64 - here));
      first += here;
      left -= here;
    }
    counters[group] += static_cast<int64_t>(total);
  }
}

}  // namespace precision::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
