// How the scales of a quantised tensor lie in their file.
#pragma once

#include <string>

#include "server/core/operands/operands.h"

namespace precision {

// Checks what can be checked without tensors.
Status ValidateScaling(const v1::Scaling& scaling);
bool IsSwizzled(const v1::Scaling& scaling);
// Whether a layout other than row-major is stated.
bool IsRearranged(const v1::Scaling& scaling);

// A value for each block of a tensor, row-major and with no padding.
struct PerBlock {
  ReaderPtr reader;
  Dims block;  // With the tensor's rank.
};

// The block that is stated, or else the one that the shapes of the tensor and its scales give.
StatusOr<Dims> BlockOf(const v1::Scaling& scaling, const Dims& shape, const Dims& counts);
// If the block was not stated and the scales fit the tensor's leading axes too, an error's text.
std::string SecondReading(const v1::Scaling& scaling, const Dims& shape, const Dims& counts);

// The result's block is smaller than `block` if the file repeats each scale for its rows.
StatusOr<PerBlock> Arrange(Readable stored, std::string_view layout, const Dims& shape,
                           const Dims& block, MemoryPool* bands);

}  // namespace precision
