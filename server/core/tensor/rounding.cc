#include "server/core/tensor/rounding.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace precision {
namespace {

int ExponentOn(const kernels::FloatGrid& grid, long double size) {
  return size == 0 ? grid.min_exponent : std::max(std::ilogb(size), grid.min_exponent);
}

}  // namespace

Rounding::Rounding(const Dtype& dtype) : dtype_(dtype.part()) {
  if (dtype_.kind == Dtype::Kind::kBool) {
    largest_ = 1;
  } else if (dtype_.is_integral()) {
    largest_ = std::ldexp(1.0, dtype_.bits - (dtype_.kind == Dtype::Kind::kSigned ? 1 : 0)) - 1;
  } else if (dtype_.table.empty()) {
    largest_ = static_cast<double>(
        dtype_.Real(reinterpret_cast<const uint8_t*>(&dtype_.grid.max_ordinal)));
  } else {
    for (const float value : dtype_.table) {
      if (std::isfinite(value)) ladder_.push_back(std::abs(value));
    }
    std::ranges::sort(ladder_);
    ladder_.erase(std::unique(ladder_.begin(), ladder_.end()), ladder_.end());
    largest_ = ladder_.back();
  }
}

long double Rounding::Step(long double x) const {
  if (dtype_.is_integral()) return std::rint(x);
  const long double size = std::abs(x);
  if (ladder_.empty()) {
    const kernels::FloatGrid& grid = dtype_.grid;
    const int exponent = ExponentOn(grid, size);
    const long double step =
        std::ldexp(static_cast<long double>(exponent - grid.min_exponent), grid.mantissa_bits) +
        std::rint(std::ldexp(size, grid.mantissa_bits - exponent));
    return std::copysign(std::min<long double>(step, grid.max_ordinal + 1), x);
  }
  const auto above = std::upper_bound(ladder_.begin(), ladder_.end(), size);
  if (above == ladder_.begin()) return 0;
  const long double below = above - ladder_.begin() - 1;
  const long double fraction = (size - above[-1]) / Spacing(static_cast<double>(size));
  return std::copysign(std::rint(below + std::min(fraction, 1.0L)), x);
}

double Rounding::Spacing(double x) const {
  if (dtype_.is_integral()) return 1;
  const double size = std::min(std::abs(x), largest_);
  if (ladder_.empty()) {
    return std::ldexp(1.0, ExponentOn(dtype_.grid, size) - dtype_.grid.mantissa_bits);
  }
  const auto above = std::upper_bound(ladder_.begin() + 1, ladder_.end() - 1, size);
  return static_cast<double>(above[0]) - above[-1];
}

Status Rounding::EncodeTabled(double x, uint8_t* out) const {
  double wanted = x;
  if (std::isfinite(x)) {
    const auto step = static_cast<size_t>(std::abs(Step(x)));
    wanted = std::copysign(step < ladder_.size() ? ladder_[step] : INFINITY, x);
  }
  int found = -1;
  for (int code = 0; code < 1 << dtype_.bits; ++code) {
    const float value = dtype_.table[code];
    const bool equal = value == wanted || (std::isnan(value) && std::isnan(wanted));
    if (equal && (found < 0 || std::signbit(value) == std::signbit(wanted))) found = code;
  }
  if (found < 0) return Invalid("{} cannot hold {}", dtype_.name, x);
  *out = static_cast<uint8_t>(found);
  return OkStatus();
}

Status Rounding::Encode(double x, uint8_t* out) const {
  if (!ladder_.empty()) return EncodeTabled(x, out);
  uint64_t bits = 0;
  if (dtype_.is_float() && dtype_.bits >= 32 && std::abs(x) <= largest_) {
    bits = dtype_.bits == 64 ? std::bit_cast<uint64_t>(x)
                             : std::bit_cast<uint32_t>(static_cast<float>(x));
  } else if (dtype_.is_float()) {
    // The bits of an IEEE float are its step, and infinity is the step after the last.
    const auto infinity = static_cast<uint64_t>(dtype_.grid.max_ordinal) + 1;
    bits = std::isfinite(x) ? static_cast<uint64_t>(std::abs(Step(x))) : infinity;
    if (std::isnan(x)) bits |= uint64_t{1} << (dtype_.grid.mantissa_bits - 1);
    if (std::signbit(x)) bits |= uint64_t{1} << (dtype_.bits - 1);
  } else {
    const double whole = std::rint(x);
    const double lowest = dtype_.kind == Dtype::Kind::kSigned ? -largest_ - 1 : 0;
    if (!(whole >= lowest && whole < largest_ + 1)) {
      return Invalid("{} cannot hold {}", dtype_.name, x);
    }
    bits = whole < 0 ? static_cast<uint64_t>(static_cast<int64_t>(whole))
                     : static_cast<uint64_t>(whole);
    if (dtype_.bits < 8) bits &= (1U << dtype_.bits) - 1;
  }
  std::memcpy(out, &bits, dtype_.bytes());
  return OkStatus();
}

}  // namespace precision
