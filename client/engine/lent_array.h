// An array in the caller's memory, as the bytes of a file: a head, then its elements row-major.

#pragma once

#include <dlpack/dlpack.h>

#include "server/core/tensor/tensor_reader.h"

namespace precision {

// precision_client.local has the same in Python.
struct LentArray {
  int32_t output;
  int32_t input;
  const char* head;
  int64_t head_size;
  DLTensor
      tensor;  // On the CPU, with strides that are not negative. Only its dtype's width counts.
};

// Reads the memory where it lies. `bands` must outlive the source.
SourcePtr OpenLent(const LentArray& array, MemoryPool& bands);

}  // namespace precision
