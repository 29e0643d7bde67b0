// Regular files as byte sources, and the rule for which of them a server may open.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "server/core/base/descriptor.h"
#include "server/core/tensor/byte_source.h"

namespace precision {

struct OpenedFile {
  // Verify gives ABORTED if the file was changed or replaced after it was opened.
  SourcePtr bytes;
  // Equal for two names of one file.
  std::string id;
  int64_t modified = 0;  // In nanoseconds.
};

// Opens any regular file, without blocking on a FIFO. Errors leave the path to the caller.
StatusOr<OpenedFile> OpenFile(const std::string& path);

// The same for a file that is already open.
StatusOr<OpenedFile> AdoptFile(Descriptor file);

// The same bytes, with no descriptor held: each read calls `open` again, from any thread. ABORTED
// if that then gives another file, or one that has changed.
SourcePtr Reopening(const OpenedFile& file, std::function<StatusOr<OpenedFile>()> open);

// The folders that a server may read. Immutable, so safe from any thread.
class DataRoots {
 public:
  // With no folder, every path is refused.
  DataRoots() = default;
  static StatusOr<DataRoots> Create(const std::vector<std::string>& folders);

  // A relative path starts at the first root. PERMISSION_DENIED unless the file that the path
  // leads to, after links and "..", is below a root at the moment it is opened.
  StatusOr<OpenedFile> Open(const std::string& path) const;

 private:
  bool Contains(const std::string& resolved) const;

  std::vector<std::string> roots_;  // Resolved, each ending in '/'.
};

}  // namespace precision
