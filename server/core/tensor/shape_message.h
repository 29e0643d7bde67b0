// Shapes and coordinates in the API's messages.
#pragma once

#include "precision/v1/precision.pb.h"
#include "server/core/tensor/shape.h"

namespace precision {

inline Dims ToDims(const google::protobuf::RepeatedField<int64_t>& dims) {
  return {dims.begin(), dims.end()};
}
inline Dims ToDims(const v1::Shape& shape) { return ToDims(shape.dims()); }
inline void SetDims(const Dims& dims, v1::Shape& shape) {
  shape.mutable_dims()->Assign(dims.begin(), dims.end());
}

}  // namespace precision
