#pragma once

#include <string>

namespace precision {

// The end of the file, which may be of any size or a pipe. If it cannot be read, the text says why,
// as the kernel has crashed all the same.
std::string ReadCrashLog(const std::string& path);

}  // namespace precision
