// NumPy's .npy files.
#pragma once

#include <string>

#include "server/formats/format.h"

namespace precision {

StatusOr<StoredTensor> ReadNpy(const SourcePtr& file);

// What precedes the row-major elements in a .npy file. Four-bit elements take a byte each.
std::string NpyHeader(const Dtype& dtype, const Dims& shape);

}  // namespace precision
