#pragma once

#include <absl/synchronization/mutex.h>
#include <malloc.h>

namespace precision {

enum class Lifetime { kCommand, kServer };

// Settings of the whole process, for a program's main.
inline void TuneProcess(Lifetime lifetime) {
  // Debian builds Abseil with its lock-order checker on, which slows every mutex in gRPC.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
#ifdef __GLIBC__
  // By default glibc maps and unmaps each buffer the size of a chunk, and the page faults halve
  // gRPC's throughput. Fast bins would be consolidated whenever a chunk is allocated.
  mallopt(M_MXFAST, 0);
  mallopt(M_MMAP_THRESHOLD, 8 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
  // Few arenas keep the freed memory that a server holds small, but threads then wait for each
  // other. A thread's arena grows page by page once it has outgrown the pad.
  mallopt(M_ARENA_MAX, lifetime == Lifetime::kServer ? 2 : 16);
  mallopt(M_TOP_PAD, lifetime == Lifetime::kServer ? 1 << 20 : 16 << 20);
#endif
}

// Gives freed memory back to the system.
inline void TrimAllocator() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace precision
