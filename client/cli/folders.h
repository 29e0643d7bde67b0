#pragma once

#include <string>
#include <vector>

#include "precision/case.h"

namespace precision {

// Adds the output `name` for `refs`, which are paths by role. If the actual and the golden are
// folders, it adds one for each file below them, hidden ones aside. Files are matched by their
// relative path, or else by that path without its extension where this leaves no doubt.
void AddFilesOrFolders(const std::string& name, const std::vector<TensorRef>& refs, Case& what);

}  // namespace precision
