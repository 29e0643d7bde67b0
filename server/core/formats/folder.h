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

// An output goes by its file's name without the ending. This gives the other spelling, "lse.npy"
// for "lse", if the golden's `path` is that file, and else `name`.
std::string WithEnding(std::string_view name, std::string_view path);

// Each tensor has open_file. Only the files that may be notes are opened. The listing has no
// format.
StatusOr<Listing> ListFolder(std::vector<FolderFile> files, Spool& spool);

}  // namespace precision
