#pragma once

#include <malloc.h>

namespace precision {

// For a program's main. By default glibc maps and unmaps each buffer the size of a chunk, and the
// page faults halve gRPC's throughput. Few arenas keep the freed memory that it holds small.
inline void TuneAllocator() {
#ifdef __GLIBC__
  mallopt(M_MMAP_THRESHOLD, 8 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
  mallopt(M_ARENA_MAX, 2);
#endif
}

// Gives freed memory back to the system.
inline void TrimAllocator() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace precision
