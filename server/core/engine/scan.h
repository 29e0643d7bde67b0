// Scans whole tensors: reads blocks, spreads them over the pool and merges them in order.
#pragma once

#include <absl/functional/any_invocable.h>

#include <functional>
#include <span>

#include "server/core/engine/thread_pool.h"
#include "server/core/tensor/spool.h"
#include "server/core/tensor/tensor_reader.h"

namespace precision {

// Returns an error once the work is no longer wanted. Called before each block, from any thread.
// May be empty.
using Interrupt = std::function<Status()>;

// What a check works with. Each member outlives the check.
struct Resources {
  ThreadPool* pool;  // Null to do everything on the calling thread.
  SpoolSpace& space;
  Spool& spool;
  Interrupt interrupt;
};

// Consecutive elements, by their flat index.
struct Stretch {
  int64_t first = 0;
  int64_t count = 0;

  int64_t end() const { return first + count; }
};

// What a scan computes. Its blocks depend on shapes alone and are merged in order, so its result is
// the same to the bit for any chunking and number of threads.
class Reducer {
 public:
  // Adds one block to the result. Merges run one at a time, though not on one thread.
  using Merge = absl::AnyInvocable<Status()>;

  virtual ~Reducer() = default;

  virtual int64_t blocks() const = 0;
  // What a block needs of an input, which may be nothing. Neither end ever moves back.
  virtual Stretch Reach(int64_t block, int input) const = 0;
  // The pass over one block, on many threads at once. `elements` has each input's reach, and is
  // gone before the merge.
  virtual Merge Reduce(int64_t block, std::span<const uint8_t* const> elements) = 0;
};

struct ScanInput {
  TensorReader* reader;
  int bytes;  // Of one element.
};

// Blocks until the scan is over, and touches none of its arguments afterwards. If every thread of
// the pool is stuck, as in reads from a dead mount, the calling thread does the work.
Status Scan(Reducer& reducer, std::span<const ScanInput> inputs, const Resources& resources);

}  // namespace precision
