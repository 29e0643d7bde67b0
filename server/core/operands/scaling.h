// From a quantised tensor with its scales and zero points to the values that it stands for.
#pragma once

#include <string>

#include "server/core/operands/operands.h"
#include "server/core/tensor/derived_readers.h"

namespace precision {

struct Scales {
  // A float for each element; null if the tensor has none.
  SharedReader scales;
  SharedReader zero_points;
  std::string doubt;  // See ResolvedInputs.
};

// Makes `operand`, which was resolved from `tensor`, give those values, unless it has no scales.
// `scales` and `zero_points` may be null.
StatusOr<Scales> ApplyScales(const DeclaredTensor& tensor, DeclaredTensor* scales,
                             DeclaredTensor* zero_points, int64_t max_tensor_bytes,
                             Readable& operand);

}  // namespace precision
