// From bytes in any layout to elements in row-major order.
#pragma once

#include <cstdint>
#include <memory>

#include "server/core/tensor/byte_source.h"
#include "server/core/tensor/dtype.h"
#include "server/core/tensor/memory.h"
#include "server/core/tensor/shape.h"

namespace precision {

// Gives whole-byte, little-endian elements by flat index. Threading is as for ByteSource: Await
// belongs to the thread that runs the check.
class TensorReader {
 public:
  virtual ~TensorReader() = default;

  // Blocks until the elements before `end` can be read.
  virtual Status Await(int64_t end) = 0;
  // In place, or copied to `scratch`, which has room for `count` elements. `count` is positive.
  virtual StatusOr<const uint8_t*> Read(int64_t first, int64_t count, uint8_t* scratch) = 0;
  // Whether every element can be read now, in any order, with nothing held for it.
  virtual bool AtRest() const { return false; }
  // As ByteSource::Map.
  virtual std::shared_ptr<const uint8_t> Map(int64_t /*first*/, int64_t /*count*/) {
    return nullptr;
  }
  // Says that the elements before `end` will not be read again.
  virtual void Release(int64_t end) = 0;
};

using ReaderPtr = std::unique_ptr<TensorReader>;

struct Layout {
  Dims strides;  // In elements and not negative; empty for row-major.
  bool big_endian = false;
  bool packed = true;           // Whether elements of under 8 bits share bytes, lowest bits first.
  MemoryPool* bands = nullptr;  // What gathering strided elements draws on; null for no limit.
};

// The bytes from the first element of a tensor to the end of its last, or -1 if that is beyond
// any file.
int64_t StoredBytes(const Dtype& dtype, const Dims& shape, const Layout& layout);

// `source` starts at the first element and holds at least StoredBytes.
ReaderPtr MakeReader(SourcePtr source, const Dtype& dtype, const Dims& shape, const Layout& layout);

// The elements of 2, 4 or 6 `bits` that are packed in `bytes`, lowest bits first.
ReaderPtr Unpack(ReaderPtr bytes, int bits);

// The leading corner of a tensor: `corner` has the rank of `shape`, and no larger extent.
ReaderPtr Crop(ReaderPtr whole, const Dtype& dtype, const Dims& shape, const Dims& corner);

}  // namespace precision
