#pragma once

#include <map>
#include <string>
#include <vector>

#include "precision/case.h"

namespace precision {

// Paths, by the number of the input.
using Inputs = std::map<int, TensorRef>;

// Adds the output `name`. If the actual and the golden are folders, it adds one for each file below
// them, hidden ones aside.
void AddFilesOrFolders(const std::string& name, const Inputs& refs, Case& what);

}  // namespace precision
