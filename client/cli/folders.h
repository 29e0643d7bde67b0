#pragma once

#include <map>
#include <string>

#include "precision/case.h"

namespace precision {

// Paths, by the number of the input.
using Inputs = std::map<int, TensorRef>;

// Adds the output `name`, whose folders the judge is to match.
v1::Output& AddWhole(const std::string& name, Inputs refs, Case& what);

// The same, but for two plain folders it adds one for each file below them instead, so
// that each golden is stored on its own.
void AddFilesOrFolders(const std::string& name, Inputs refs, Case& what);

}  // namespace precision
