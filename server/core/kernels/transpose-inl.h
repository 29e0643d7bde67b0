// Transposing a matrix of small elements, one square of 128-bit vectors at a time.

#if defined(PRECISION_TRANSPOSE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PRECISION_TRANSPOSE_INL_H_
#undef PRECISION_TRANSPOSE_INL_H_
#else
#define PRECISION_TRANSPOSE_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstring>

#include "server/core/kernels/decode-inl.h"
#include "server/core/kernels/kernels.h"

HWY_BEFORE_NAMESPACE();
namespace precision::kernels::HWY_NAMESPACE {

template <typename Word>
HWY_INLINE void TransposeSquare(const uint8_t* in, int64_t in_step, uint8_t* out,
                                int64_t out_step) {
  constexpr int kSide = 16 / sizeof(Word);
#if HWY_TARGET == HWY_SCALAR
  for (int i = 0; i < kSide * kSide; ++i) {
    std::memcpy(out + i / kSide * out_step + i % kSide * sizeof(Word),
                in + i % kSide * in_step + i / kSide * sizeof(Word), sizeof(Word));
  }
#else
  const hn::Full128<Word> d;
  hn::Vec<hn::Full128<Word>> lines[2][kSide];
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i) lines[0][i] = LoadBytes(d, in + i * in_step);
  // Each round of interleaving the two halves moves one bit of the row into the column.
  int now = 0;
#pragma GCC unroll 4
  for (int left = kSide; left > 1; left /= 2, now ^= 1) {
#pragma GCC unroll 8
    for (int i = 0; i < kSide / 2; ++i) {
      lines[now ^ 1][2 * i] = hn::InterleaveLower(d, lines[now][i], lines[now][i + kSide / 2]);
      lines[now ^ 1][2 * i + 1] = hn::InterleaveUpper(d, lines[now][i], lines[now][i + kSide / 2]);
    }
  }
  const hn::Full128<uint8_t> bytes;
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i)
    hn::StoreU(hn::BitCast(bytes, lines[now][i]), bytes, out + i * out_step);
#endif
}

template <typename Word>
void TransposeAs(const Transposition& t) {
  constexpr int64_t kBytes = sizeof(Word);
  constexpr int64_t kSide = 16 / kBytes;
  // Rows a power of two apart share a cache set, so each is written in one go from a buffer.
  constexpr int64_t kWidth = 256;
  alignas(64) uint8_t lines[kSide][kWidth];
  for (int64_t row = 0; row < t.rows; row += kSide) {
    for (int64_t first = 0; first < t.columns; first += kWidth / kBytes) {
      const int64_t count = std::min(kWidth / kBytes, t.columns - first);
      for (int64_t column = 0; column < count; column += kSide) {
        TransposeSquare<Word>(t.in + ((first + column) * t.in_stride + row) * kBytes,
                              t.in_stride * kBytes, &lines[0][column * kBytes], kWidth);
      }
      for (int64_t line = 0; line < kSide; ++line) {
        uint8_t* const out = t.out + ((row + line) * t.out_stride + first) * kBytes;
        for (int64_t at = 0; at < count * kBytes; at += 16)
          std::memcpy(out + at, &lines[line][at], 16);
      }
    }
  }
}

inline void TransposeWords(const Transposition& t) {
  if (t.bytes == 1) TransposeAs<uint8_t>(t);
  if (t.bytes == 2) TransposeAs<uint16_t>(t);
  if (t.bytes == 4) TransposeAs<uint32_t>(t);
}

}  // namespace precision::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
