// Values that a pickle holds itself: Python's numbers, and NumPy's arrays and scalars.
#pragma once

#include <optional>

#include "server/core/formats/format.h"
#include "server/core/formats/pickle.h"

namespace precision {

// A shape, or strides.
StatusOr<Dims> ReadExtents(const PickleNode& node);

// A number, or a list of nothing but numbers. Unset for anything else.
std::optional<StoredTensor> ReadNumbers(const PickleNode& node);

// A call of one of NumPy's functions. Unset if it makes something other than numbers.
std::optional<StatusOr<StoredTensor>> ReadNumpyValue(const PickleNode& call);

}  // namespace precision
