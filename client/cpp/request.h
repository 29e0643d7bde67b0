// What both judges do to a case before they use it.
#pragma once

#include "precision/case.h"
#include "server/core/tensor/byte_source.h"

namespace precision {

// The case's request with absolute paths, and with all its other text made valid UTF-8. Paths keep
// their bytes, as they have yet to be opened.
v1::CheckRequest Normalised(const Case& what);

// The memory lent for a tensor that has streamed_bytes.
StatusOr<SourcePtr> LentBytes(const Case& what, int output, int input);

}  // namespace precision
