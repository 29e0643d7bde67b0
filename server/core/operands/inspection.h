// What is in a file, with no golden to compare it with.
#pragma once

#include <string>
#include <vector>

#include "precision/v1/precision.pb.h"
#include "server/core/tensor/shape.h"

namespace precision {

struct InspectedTensor {
  std::string name;
  Status status;  // If it is an error, the fields below say nothing.
  std::string dtype;
  Dims shape;
  // Of the finite values, or of their parts if they are complex. Empty if there are none.
  std::string min;
  std::string max;
  int64_t nan_count = 0;
  int64_t infinity_count = 0;
};

struct Inspection {
  std::string format;
  std::vector<InspectedTensor> tensors;
};

// Reads every tensor in `file`, which has a path and whatever else a check would declare.
StatusOr<Inspection> Inspect(const v1::Tensor& file);

}  // namespace precision
