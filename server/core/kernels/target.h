// The kernels as compiled for one instruction set. Private to this folder.
#pragma once

#include <cstdint>
#include <vector>

#include "server/core/kernels/kernels.h"
#include "server/core/kernels/units.h"

namespace precision::kernels {

struct Target {
  int64_t id;  // Highway's, such as HWY_AVX2.
  const TileOps<float>* floats;
  const TileOps<double>* doubles;
  const UnitOps<float>* float_units;
  const UnitOps<double>* double_units;
  decltype(&CountZerosIfEqual) count_zeros_if_equal;
  decltype(&AddBits) add_bits;
  decltype(&AddBitCounts) add_bit_counts;
  decltype(&Transpose) transpose;
  decltype(&SubtractIntegers) subtract_integers;
  decltype(&MarkDifferent) mark_different;
};

// Best first. The last runs on any CPU.
std::vector<const Target*> CompiledTargets();

}  // namespace precision::kernels
