// Rounding numbers to the values of a dtype.
#pragma once

#include <cstdint>
#include <vector>

#include "server/core/base/status.h"
#include "server/core/tensor/dtype.h"

namespace precision {

// The values of a dtype as numbered steps from zero. For a complex dtype, those of one part.
// Immutable, so safe from any thread.
class Rounding {
 public:
  explicit Rounding(const Dtype& dtype);

  // The signed step of finite `x` rounded to nearest-even. A float that overflows is one step
  // past the largest finite value.
  long double Step(long double x) const;
  // The distance between neighbouring values around finite `x`.
  double Spacing(double x) const;
  double largest() const { return largest_; }

  // Writes `x` rounded to nearest-even. A float overflows to infinity if the dtype has one; it is
  // an error for anything else that the dtype cannot hold.
  Status Encode(double x, uint8_t* out) const;

 private:
  Status EncodeTabled(double x, uint8_t* out) const;

  const Dtype& dtype_;
  std::vector<float> ladder_;  // For tabled floats: the finite values from 0 up.
  double largest_ = 0;
};

}  // namespace precision
