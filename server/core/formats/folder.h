// The files of a folder as named entries: a dump of msprobe or SGLang, or any other.

#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "server/core/formats/format.h"

namespace precision {

struct FolderFile {
  std::string name;  // Relative.
  int64_t offset;    // As for an Entry.
  std::function<StatusOr<OpenedFile>()> open;
};

// Whether a file's name shows that its folder is a tool's dump, whose names need matching.
bool MarksDump(std::string_view name);

// Each entry has open_file, and none of them is opened. The listing has no format.
StatusOr<Listing> ListFolder(std::vector<FolderFile> files, Spool& spool);

}  // namespace precision
