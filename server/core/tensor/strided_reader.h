#pragma once

#include "server/core/tensor/tensor_reader.h"

namespace precision {

// Puts a transposed, sliced or expanded tensor in row-major order. `stored` gives its elements,
// of `bytes` each, in the order they are stored, and the tensor is not empty.
//
// It gathers one band of consecutive rows at a time, in cache-sized pieces shared among the
// threads that wait for the band, and holds at most two bands of 48 MiB.
ReaderPtr MakeStridedReader(ReaderPtr stored, int bytes, const Dims& shape, const Layout& layout);

}  // namespace precision
