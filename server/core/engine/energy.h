// A sum of squares that neither overflows nor underflows.
#pragma once

#include <algorithm>
#include <limits>

#include "server/core/engine/stats.h"
#include "server/core/tensor/decoding.h"

namespace precision {

struct Energy {
  Wide squares = 0;
  Wide reach = 0;  // The largest magnitude.

  // At most a tile of finite values, which must be readable for 16 past their count.
  template <typename T>
  void Add(const T* values, int count) {
    constexpr T kInfinity = std::numeric_limits<T>::infinity();
    const auto spread = kernels::Ops<T>().spread;
    const kernels::Spread<T> plain = spread(values, count, -kInfinity, kInfinity, 1);
    const T size = plain.reach();
    const T scale = size < 0x1p-40 || size > 0x1p40 ? ScaleFor(size) : 1;
    const T sum =
        scale == 1 ? plain.squares : spread(values, count, -kInfinity, kInfinity, scale).squares;
    squares += Wide{sum} / scale / scale;
    reach = std::max<Wide>(reach, size);
  }
};

}  // namespace precision
