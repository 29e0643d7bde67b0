// The arithmetic for one element at a time: what the kernels compute, without their limits.
//
// It rounds to T as they do, except where that would overflow or underflow, and it subtracts
// 64-bit integers exactly.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "server/core/engine/tile.h"

namespace precision {

// A parameter in the working precision.
template <typename T>
T Narrow(double value) {
  return static_cast<T>(std::min<double>(value, std::numeric_limits<T>::max()));
}

template <typename T>
kernels::Bound<T> Narrow(const kernels::Bound<double>& bound) {
  return {Narrow<T>(bound.atol), Narrow<T>(bound.rtol), bound.either};
}

template <typename T>
kernels::Relative<T> RelativeOf(const ScanPlan& plan) {
  return {.shifted = plan.epsilon.has_value(),
          .epsilon = Narrow<T>(plan.epsilon.value_or(0)),
          .min_golden = plan.small_values ? Narrow<T>(plan.small_values->threshold)
                                          : std::numeric_limits<T>::denorm_min(),
          .small_values = plan.small_values.has_value(),
          .max_small_error = plan.small_values ? Narrow<T>(plan.small_values->max_error) : 0,
          .lean = plan.lean};
}

template <typename T>
class ScalarError {
 public:
  // Element `i` of a cleaned tile.
  ScalarError(const ScanPlan& plan, const Tile<T>& tile, int candidate, int i) {
    const Dtype& dtype = *plan.dtypes[OperandOf(candidate)];
    const Dtype& golden_dtype = *plan.dtypes[kGolden];
    const T golden = tile.golden(candidate)[i];
    size_ = std::abs(golden);
    if (dtype.is_integral() && golden_dtype.is_integral()) {
      diff_ = dtype.Real(tile.bytes(OperandOf(candidate), i)) -
              golden_dtype.Real(tile.bytes(kGolden, i));
      return;
    }
    diff_ = Subtract(tile.value(candidate)[i], golden);
    if (tile.parts() == 2) {
      const T imaginary = tile.golden(candidate, 1)[i];
      diff_ = Modulus(diff_, Subtract(tile.value(candidate, 1)[i], imaginary));
      size_ = Modulus(golden, imaginary);
    }
  }

  Wide error() const { return std::abs(diff_); }
  Wide size() const { return size_; }
  Wide balance() const { return diff_ / std::max<Wide>(1, size_); }

  bool has_rel(const kernels::Relative<T>& relative) const {
    return relative.shifted || size_ >= relative.min_golden;
  }
  Wide rel(const kernels::Relative<T>& relative) const {
    return Divide(error(), relative.shifted ? Rounded(size_ + relative.epsilon) : size_);
  }

  Wide allowed(const kernels::Bound<T>& bound) const {
    // Each step in T, since rounding a wider result could land one place away.
    const T scaled = std::isfinite(static_cast<T>(size_)) ? bound.rtol * static_cast<T>(size_)
                                                          : static_cast<T>(bound.rtol * size_);
    return bound.either ? std::max(bound.atol, scaled) : bound.atol + scaled;
  }

  // 0 / 0 is 0.
  static Wide Divide(Wide dividend, Wide divisor) {
    if (dividend == 0) return 0;
    const T quotient = static_cast<T>(dividend) / static_cast<T>(divisor);
    return std::isnormal(quotient) ? quotient : dividend / divisor;
  }

 private:
  static Wide Rounded(Wide value) {
    const auto narrow = static_cast<T>(value);
    return std::isfinite(narrow) ? narrow : value;
  }
  static Wide Subtract(T a, T g) { return std::isfinite(a - g) ? a - g : Wide{a} - g; }
  static Wide Modulus(Wide x, Wide y) { return Rounded(std::sqrt(x * x + y * y)); }

  Wide diff_;
  Wide size_;
};

}  // namespace precision
