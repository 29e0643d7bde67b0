// What each input means: the one place that turns them into operands.

#pragma once

#include <array>
#include <optional>
#include <string>

#include "server/core/operands/operands.h"
#include "server/core/tensor/derived_readers.h"

namespace precision {

struct ResolvedInputs {
  // One with scales is read as its dequantised values.
  std::array<Operand, kOperands> operands;
  std::array<ReaderPtr, kOperands> readers;  // Null for a baseline that is not there.
  // By input: those that broadcast, in their own shapes, and those that have a float for each
  // element already, as an operand's scales do.
  std::array<std::optional<Readable>, kInputs> broadcast;
  std::array<SharedReader, kInputs> per_element;
  // If the inputs could be read in another way too: the error that takes the place of a failure.
  std::string doubt;

  // Uses up one that broadcasts, for a flag or a float for each element of `shape`.
  StatusOr<ReaderPtr> Broadcast(int input, const Dims& shape);
};

// Errors give the shapes, and the count that was expected.
StatusOr<ResolvedInputs> ResolveInputs(DeclaredTensors& tensors, int64_t max_tensor_bytes);

// Whether NumPy would broadcast the one to the other.
bool Broadcasts(const Dims& from, const Dims& to);

}  // namespace precision
