// From what the files state and the caller declares to tensors that can be read.
#pragma once

#include <string>
#include <vector>

#include "precision/v1/precision.pb.h"
#include "server/core/formats/format.h"
#include "server/core/standards/judgement.h"

namespace precision {

// One input of a comparison.
struct DeclaredTensor {
  const v1::Tensor* declared;
  StoredTensor stored;
  std::string context;  // Its role and file, for errors.
  int input = kActual;
  v1::Input described = {};  // For the result, which still lacks its dtype and shape.
};

// In the order of the inputs.
using DeclaredTensors = std::vector<DeclaredTensor>;

struct Readable {
  Operand operand;
  ReaderPtr reader;  // Its errors carry the tensor's context.
};

// Settles the dtype and shape of each tensor, the actual first, where one may borrow them from
// another. Shapes that disagree between tensors are left for the standard to judge.
StatusOr<std::vector<Readable>> ResolveTensors(DeclaredTensors& tensors, int64_t max_tensor_bytes);

// `values`, rounded to the dtype that the tensor or else `actual` declares.
StatusOr<StoredTensor> EncodeValues(const v1::Tensor& tensor, const v1::Tensor& actual);

}  // namespace precision
