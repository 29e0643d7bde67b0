// What each input means: the one place that turns them into operands.

#pragma once

#include <array>
#include <optional>

#include "server/core/check/operands.h"
#include "server/core/engine/derived_readers.h"

namespace precision {

struct ResolvedInputs {
  // One with scales is read as its dequantised values.
  std::array<Operand, kOperands> operands;
  std::array<ReaderPtr, kOperands> readers;  // Null for a baseline that is not there.
  // The actual's, as a float for each element; null if it has none.
  SharedReader scales;
  SharedReader zero_points;
  std::optional<Readable> mask;  // In its own shape.
};

// Checks what can be checked without tensors.
Status ValidateScaling(const v1::Scaling& scaling);

// Errors give the shapes, and the count that was expected.
StatusOr<ResolvedInputs> ResolveInputs(DeclaredTensors& tensors, int64_t max_tensor_bytes);

// Whether NumPy would broadcast the one to the other.
bool Broadcasts(const Dims& from, const Dims& to);
// A flag for each element of `shape`.
StatusOr<ReaderPtr> SpreadMask(Readable mask, const Dims& shape);

}  // namespace precision
