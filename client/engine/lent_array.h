// An array of the caller's, as the bytes of a file: a head, then its elements row-major.

#pragma once

#include <dlpack/dlpack.h>

#include <functional>
#include <string_view>

#include "server/core/tensor/spool.h"
#include "server/core/tensor/tensor_reader.h"

namespace precision {

// precision_client.loans has these two in Python.
struct LentArray {
  int32_t output;
  int32_t input;
  const char* head;
  int64_t head_size;
  // On the CPU, with strides that are not negative. Only its dtype's width counts. On any other
  // device, all of the file comes in pieces, and `byte_offset` is its size.
  DLTensor tensor;
};

struct Piece {
  const char* data;
  int64_t size;
  int32_t* held;  // The engine clears this once it no longer reads the piece.
};

// Reads the memory where it lies or, if it is `fragile`, through the kernel, so that memory which
// is freed meanwhile gives ABORTED and no fault.
SourcePtr OpenMemory(std::string_view bytes, bool fragile);

// The same for an array. `bands` must outlive the source.
SourcePtr OpenLent(const LentArray& array, bool fragile, MemoryPool& bands);

// Asks for pieces as they are needed. `spool` must outlive the source.
SourcePtr OpenInPieces(int64_t size, std::function<StatusOr<Piece>()> next, Spool& spool);

}  // namespace precision
