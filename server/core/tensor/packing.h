// Narrow elements that a file holds several to an integer.
#pragma once

#include "precision/v1/precision.pb.h"
#include "server/core/tensor/tensor_reader.h"

namespace precision {

// By default the elements of an integer follow each other along the last axis, lowest bits first.
struct Packing {
  bool stated = false;
  bool down_columns = false;  // Along the axis before the last instead.
  bool evens_first = false;   // In the order 0, 2, 4, 6, 1, 3, 5, 7.
  bool one_less = false;      // Each is stored less 1, and wraps around.
};

// That of a tensor's elements, or of its zero points. It is not `stated` if its name is unknown.
Packing PackingOf(const v1::Scaling& scaling, bool zero_points);

// The shape of the elements that integers of the shape `words` hold.
Dims UnpackedShape(Dims words, int per_word, const Packing& packing);

// `words` gives integers of the dtype `word`, whose bits are a multiple of those of `element`.
// `bands` is as in a Layout.
ReaderPtr UnpackWords(ReaderPtr words, const Dtype& word, const Dims& shape, const Dtype& element,
                      const Packing& packing, MemoryPool* bands);

}  // namespace precision
