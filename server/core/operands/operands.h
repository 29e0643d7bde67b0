// From what the files state and the caller declares to tensors that can be read.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "precision/v1/precision.pb.h"
#include "server/core/formats/format.h"
#include "server/core/operands/join.h"
#include "server/core/tensor/packing.h"

namespace precision {

// One input of a comparison.
struct DeclaredTensor {
  const v1::Tensor* declared;
  StoredTensor stored;
  std::string context;  // Its role and file, for errors.
  int input = kActual;
  v1::Input described = {};  // For the result, which still lacks its dtype and shape.
  Packing packing = {};
  // Once the dtype is settled: the file's own, if each of its integers holds several elements.
  const Dtype* word = nullptr;
  // For one that is made of several, in place of `stored`. The map comes with their labels.
  std::vector<DeclaredTensor> parts = {};
  JoinRule join = {};
  PartMap map = {};
};

// In the order of the inputs.
using DeclaredTensors = std::vector<DeclaredTensor>;

// For a tensor that neither states nor declares its own.
struct Fallback {
  std::string_view dtype;
  const Dims* shape = nullptr;  // Taken if it has as many elements.
};

// Settles the dtype and shape of each tensor, where one may borrow its shape from
// another. Shapes that disagree between tensors are left for the standard to judge.
StatusOr<std::vector<Readable>> ResolveTensors(std::span<DeclaredTensor> tensors,
                                               int64_t max_tensor_bytes, const Fallback& fallback);

// The same for one real tensor that borrows from no other.
StatusOr<Readable> ResolveAlone(DeclaredTensor& tensor, int64_t max_tensor_bytes,
                                const Fallback& fallback);

// `values`, rounded to the tensor's dtype.
StatusOr<StoredTensor> EncodeValues(const v1::Tensor& tensor, const Fallback& fallback);

}  // namespace precision
