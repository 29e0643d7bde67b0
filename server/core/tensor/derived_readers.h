// Readers that work their elements out from those of others.

#pragma once

#include <memory>
#include <string>

#include "server/core/tensor/block_map.h"
#include "server/core/tensor/dtype.h"
#include "server/core/tensor/tensor_reader.h"

namespace precision {

using SharedReader = std::shared_ptr<TensorReader>;

// Real numbers as float32, times `factor`.
ReaderPtr AsFloats(ReaderPtr numbers, const Dtype& dtype, float factor);
// The same, where an element that is negative or not finite is an error, after `context`.
ReaderPtr AsMagnitudes(ReaderPtr numbers, const Dtype& dtype, std::string context);
// Bool or integers as one byte each, which is 0 only for 0.
ReaderPtr AsFlags(ReaderPtr numbers, const Dtype& dtype);

// Gives each element its block's flag or float, of `bytes`. It always copies to the scratch.
ReaderPtr Spread(ReaderPtr per_block, int bytes, BlockMap map);

// (code - zero point) * scale as float32. The last two are spread floats, and the zero points may
// be null.
ReaderPtr Dequantise(ReaderPtr codes, const Dtype& dtype, SharedReader scales,
                     SharedReader zero_points);

}  // namespace precision
