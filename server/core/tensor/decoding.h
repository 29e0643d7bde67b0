// From the bytes of any number of elements to T.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <memory>

#include "server/core/tensor/dtype.h"

namespace precision {

// Rounded up to what the kernels take.
inline int Padded(int count) { return (count + 63) & ~63; }

// Decodes `count` numbers, or parts of complex ones, and writes zeros up to Padded(count). Reads
// nothing past them.
template <typename T>
void DecodeNumbers(const Dtype& dtype, const uint8_t* in, int count, T* out) {
  const auto decode = kernels::Ops<T>().decode;
  const int whole = count & ~63;
  decode(dtype.encoding, dtype.table.data(), in, whole, out);
  if (whole == count) return;
  const size_t bytes = dtype.part().bytes();
  std::array<uint8_t, 64 * sizeof(double)> rest = {};
  std::memcpy(rest.data(), in + whole * bytes, (count - whole) * bytes);
  decode(dtype.encoding, dtype.table.data(), rest.data(), 64, out + whole);
  std::fill(out + count, out + whole + 64, T{0});
}

// The same for more than a tile, in memory of their own with room past the end for any kernel.
template <typename T>
std::unique_ptr<T[]> Decoded(const Dtype& dtype, const uint8_t* in, int64_t count) {
  auto values = std::make_unique_for_overwrite<T[]>(count + 128);
  for (int64_t at = 0; at < count; at += kernels::kTileSize) {
    DecodeNumbers(dtype, in + at * dtype.bytes(),
                  static_cast<int>(std::min<int64_t>(kernels::kTileSize, count - at)), &values[at]);
  }
  return values;
}

// DecodeNumbers for `count` complex numbers.
template <typename T>
void DecodeComplex(const Dtype& dtype, const uint8_t* in, int count, T* real, T* imaginary) {
  constexpr int kStep = 256;
  alignas(64) T pairs[2 * kStep];
  for (int first = 0; first < count; first += kStep) {
    const int here = std::min(kStep, count - first);
    DecodeNumbers(dtype, in + ptrdiff_t{first} * dtype.bytes(), 2 * here, pairs);
    std::fill(pairs + Padded(2 * here), pairs + 2 * Padded(here), T{0});
    kernels::Ops<T>().split_pairs(pairs, Padded(here), real + first, imaginary + first);
  }
}

// The power of two that brings a finite `size` near 1, as far as a normal T can.
template <typename T>
T ScaleFor(T size) {
  constexpr int kReach = std::numeric_limits<T>::max_exponent - 2;
  return size == 0 ? 1 : std::ldexp(T{1}, -std::clamp(std::ilogb(size), -kReach, kReach));
}

}  // namespace precision
