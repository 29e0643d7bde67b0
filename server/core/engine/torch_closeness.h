// torch.isclose for one element, with each of its roundings and overflows.
#pragma once

#include "server/core/engine/tile.h"

namespace precision {

// Whether the scan's own arithmetic could give another verdict than PyTorch's by more than a last
// place: for integers, which PyTorch makes float32; for complex numbers of 16-bit parts; and for a
// bound that is wide enough to hold an error that overflows.
bool NeedsTorchArithmetic(const Dtype& dtype, const kernels::Bound<double>& bound);

// `actual` and `golden` are finite elements of `dtype`.
bool IsCloseInTorch(const Dtype& dtype, const kernels::Bound<double>& bound, const uint8_t* actual,
                    const uint8_t* golden);

}  // namespace precision
