#include "server/core/tensor/shape.h"

#include <algorithm>

namespace precision {

Status ValidateShape(const Dims& shape) {
  if (shape.size() > kMaxRank) {
    return Invalid("the shape has {} axes, and the limit is {}", shape.size(), kMaxRank);
  }
  int64_t product = 1;
  for (const int64_t extent : shape) {
    if (extent < 0) return Invalid("the shape {} has a negative extent", ShapeText(shape));
    if (extent > kMaxElements / product) {
      return Invalid("the shape {} has more than 2^48 elements", ShapeText(shape));
    }
    product *= std::max<int64_t>(extent, 1);
  }
  return OkStatus();
}

int64_t ElementCount(const Dims& shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) count *= extent;
  return count;
}

Dims RowMajorStrides(const Dims& shape) {
  Dims strides(shape.size());
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

Dims Coordinates(int64_t index, const Dims& shape) {
  Dims coordinates(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    coordinates[axis] = index % shape[axis];
    index /= shape[axis];
  }
  return coordinates;
}

std::string ShapeText(const Dims& shape) {
  std::string text = "[";
  for (const int64_t extent : shape) {
    if (text.size() > 1) text += ", ";
    text += std::to_string(extent);
  }
  return text + "]";
}

}  // namespace precision
