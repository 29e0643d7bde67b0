// An array in the caller's memory, as the bytes of a file: a head, then its elements row-major.

#pragma once

#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "server/core/tensor/tensor_reader.h"

namespace precision {

struct LentArray {
  // Each is these words: output, input, the head's address and size, the first element's address,
  // the size of an element, the rank, the extents, and the strides in elements. The result is
  // sorted by place.
  static std::vector<LentArray> List(std::span<const int64_t> words);

  // Reads the memory where it lies. `bands` must outlive the source.
  SourcePtr Open(MemoryPool& bands) const;

  std::pair<int, int> place;
  std::string_view head;
  const char* data;
  int item_bytes;
  Dims shape;
  Dims strides;  // None is negative.
};

}  // namespace precision
