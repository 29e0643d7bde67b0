// The difference of two tiles, for every kind of number.

#if defined(PRECISION_DIFFERENCES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PRECISION_DIFFERENCES_INL_H_
#undef PRECISION_DIFFERENCES_INL_H_
#else
#define PRECISION_DIFFERENCES_INL_H_
#endif

#include <hwy/highway.h>

#include "server/core/kernels/decode-inl.h"
#include "server/core/kernels/kernels.h"
#include "server/core/kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace precision::kernels::HWY_NAMESPACE {

template <typename T>
void Subtract(const T* a, const T* g, int count, T* out) {
  const Tag<T> d;
#pragma GCC unroll 4
  for (int i = 0; i < count; i += kLanes<T>) {
    hn::StoreU(hn::Sub(hn::LoadU(d, a + i), hn::LoadU(d, g + i)), d, out + i);
  }
}

template <typename T>
void SplitPairs(const T* pairs, int count, T* first, T* second) {
  const Tag<T> d;
#pragma GCC unroll 4
  for (ptrdiff_t i = 0; i < count; i += kLanes<T>) {
    hn::Vec<Tag<T>> x;
    hn::Vec<Tag<T>> y;
    hn::LoadInterleaved2(d, pairs + 2 * i, x, y);
    hn::StoreU(x, d, first + i);
    hn::StoreU(y, d, second + i);
  }
}

template <typename T>
void Modulus(const T* real, const T* imaginary, int count, T* out) {
  const Tag<double> d;
#pragma GCC unroll 2
  for (int i = 0; i < count; i += kLanes<double>) {
    auto x = LoadAsDouble(real + i);
    auto y = LoadAsDouble(imaginary + i);
    if constexpr (std::is_same_v<T, float>) {
      const hn::Rebind<float, Tag<double>> df;
      hn::StoreU(hn::DemoteTo(df, hn::Sqrt(hn::MulAdd(x, x, hn::Mul(y, y)))), df, out + i);
    } else {
      const auto size = hn::Max(hn::Abs(x), hn::Abs(y));
      const auto pick = [&](double if_huge, double if_tiny) HWY_ATTR {
        return hn::IfThenElse(
            hn::Gt(size, hn::Set(d, 0x1p450)), hn::Set(d, if_huge),
            hn::IfThenElse(hn::Lt(size, hn::Set(d, 0x1p-450)), hn::Set(d, if_tiny), hn::Set(d, 1)));
      };
      const auto scale = pick(0x1p-600, 0x1p600);
      x = hn::Mul(x, scale);
      y = hn::Mul(y, scale);
      hn::StoreU(hn::Mul(hn::Sqrt(hn::MulAdd(x, x, hn::Mul(y, y))), pick(0x1p600, 0x1p-600)), d,
                 out + i);
    }
  }
}

// A double holds each half of a 64-bit integer, and the difference of two halves, exactly.
inline void SubtractHalves(const WideIntegers& a, const WideIntegers& g, int count, double* out) {
  const Tag<double> d;
  const Tag<uint64_t> du;
  // Under this exponent the low bits of a double count ones.
  const auto counter = hn::BitCast(du, hn::Set(d, 0x1p52));
  const auto high = [&](hn::Vec<Tag<uint64_t>> x, bool is_signed) HWY_ATTR {
    const uint64_t bias = is_signed ? uint64_t{1} << 31 : 0;
    const auto biased = hn::Or(hn::Xor(hn::ShiftRight<32>(x), hn::Set(du, bias)), counter);
    return hn::Sub(hn::BitCast(d, biased), hn::Set(d, 0x1p52 + static_cast<double>(bias)));
  };
  const auto low = [&](hn::Vec<Tag<uint64_t>> x) HWY_ATTR {
    return hn::BitCast(d, hn::Or(hn::And(x, hn::Set(du, 0xFFFFFFFF)), counter));
  };
  for (ptrdiff_t i = 0; i < count; i += kLanes<double>) {
    const auto x = LoadBytes(du, a.bytes + 8 * i);
    const auto y = LoadBytes(du, g.bytes + 8 * i);
    const auto upper = hn::Sub(high(x, a.is_signed), high(y, g.is_signed));
    hn::StoreU(hn::MulAdd(upper, hn::Set(d, 0x1p32), hn::Sub(low(x), low(y))), d, out + i);
  }
}

template <typename Word>
void MarkDifferentAs(const uint8_t* a, const uint8_t* g, int count, Word significant,
                     uint64_t* mask) {
  const Tag<Word> d;
#pragma GCC unroll 4
  for (int i = 0; i < count; i += kLanes<Word>) {
    const auto changed =
        hn::Xor(LoadBytes(d, a + i * sizeof(Word)), LoadBytes(d, g + i * sizeof(Word)));
    PutMask<Word>(hn::Eq(hn::And(changed, hn::Set(d, significant)), hn::Zero(d)), i, mask);
  }
  for (int word = 0; word < count / 64; ++word) mask[word] = ~mask[word];
}

inline void MarkDifferentWords(const uint8_t* a, const uint8_t* g, int count, int bits,
                               uint64_t* mask) {
  if (bits <= 8) MarkDifferentAs<uint8_t>(a, g, count, (1 << bits) - 1, mask);
  if (bits == 16) MarkDifferentAs<uint16_t>(a, g, count, UINT16_MAX, mask);
  if (bits == 32) MarkDifferentAs<uint32_t>(a, g, count, UINT32_MAX, mask);
  if (bits == 64) MarkDifferentAs<uint64_t>(a, g, count, UINT64_MAX, mask);
}

}  // namespace precision::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
