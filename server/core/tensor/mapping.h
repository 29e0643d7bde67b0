// Windows of files mapped into memory, which spares the copy that a read makes.

#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

namespace precision {

// Touching a mapped page that a job has truncated away raises SIGBUS. This installs the handler
// that survives it, and so is for a program's main alone. Until it is called, nothing is mapped.
void AllowMapping();

// Whether mapping is allowed, and the file is on a local file system.
bool MayMap(int fd);

// Null if the bytes are better read, as when they are not in the page cache. The window is for the
// calling thread alone. If a part of it is lost, all of it reads as zeros and `lost` is set.
std::shared_ptr<const uint8_t> MapWindow(int fd, int64_t offset, int64_t size,
                                         std::atomic<bool>& lost);

// Whether the page cache lends the middle of a window, of at least 512 KiB, in huge pages. To map
// and unmap small ones takes longer than to copy them.
bool HasHugePages(const uint8_t* window, int64_t size);

}  // namespace precision
