// Scans whole tensors: reads blocks, spreads them over the pool and merges them in order.
#pragma once

#include <array>
#include <functional>

#include "server/engine/mismatch_map.h"
#include "server/engine/stats.h"
#include "server/engine/thread_pool.h"
#include "server/tensor/spool.h"
#include "server/tensor/tensor_reader.h"

namespace precision {

// Returns an error once the work is no longer wanted. Called before each block, by one thread at
// a time but not always the same one. May be empty.
using Interrupt = std::function<Status()>;

// What a check works with. Each member outlives the check.
struct Workplace {
  ThreadPool& pool;
  SpoolSpace& space;
  Spool& spool;
  Interrupt interrupt;
};

struct ScanResult {
  Stats stats;
  MismatchMap map;
};

// The baseline's reader is null if the plan has none. Blocks until the scan is over, and touches
// none of its arguments afterwards. If every thread of the pool is stuck, as in reads from a dead
// mount, the calling thread does the work.
StatusOr<ScanResult> Scan(const ScanPlan& plan, const std::array<TensorReader*, kRoles>& readers,
                          const Workplace& workplace);

}  // namespace precision
