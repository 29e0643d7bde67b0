// NumPy's .npy files.
#pragma once

#include <string>
#include <string_view>

#include "server/core/formats/format.h"

namespace precision {

StatusOr<StoredTensor> ReadNpy(const SourcePtr& file);

// Sets the type and the byte order of `tensor` from NumPy's code for them, such as "<f4".
Status ReadNumpyType(std::string_view code, StoredTensor& tensor);

Dims ColumnMajorStrides(const Dims& shape);

// What precedes the row-major elements in a .npy file. Four-bit elements take a byte each.
std::string NpyHeader(const Dtype& dtype, const Dims& shape);

}  // namespace precision
