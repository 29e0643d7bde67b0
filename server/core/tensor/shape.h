// Shapes and row-major indices.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "server/core/base/status.h"

namespace precision {

using Dims = std::vector<int64_t>;

inline constexpr int kMaxRank = 64;
// Far above any tensor, and low enough that sizes in bits cannot overflow.
inline constexpr int64_t kMaxElements = int64_t{1} << 48;

// Refuses negative extents, a rank over kMaxRank and more than kMaxElements elements. Every
// shape from outside passes through here before the functions below see it.
Status ValidateShape(const Dims& shape);

int64_t ElementCount(const Dims& shape);
Dims RowMajorStrides(const Dims& shape);
Dims Coordinates(int64_t index, const Dims& shape);

// "[4, 8]".
std::string ShapeText(const Dims& shape);

inline int64_t DivideUp(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }

}  // namespace precision
