// The files below a folder, for a check that takes the folder as one container.

#pragma once

#include <string>

#include "precision/v1/precision.pb.h"
#include "server/core/tensor/file_source.h"

namespace precision {

bool IsFolder(const std::string& path);

// Hidden files aside, and in the order that suits a stream. A folder that cannot be listed in full
// is an error: a golden left out could hide a missing actual.
StatusOr<v1::Folder> ListFiles(const std::string& path);

// The bytes of the files, one after another, for one thread. Only one is open at a time.
SourcePtr JoinFiles(const std::string& path, const v1::Folder& folder);

}  // namespace precision
