// What both judges do to a case before they use it.
#pragma once

#include <string>
#include <utility>

#include "precision/case.h"
#include "server/core/tensor/byte_source.h"

namespace precision {

// The case's request with absolute paths, and with all its other text made valid UTF-8. Paths keep
// their bytes, as they have yet to be opened.
v1::CheckRequest Normalised(const Case& what);

// The api_revision that a server needs to heed all of a request, and what in it needs that.
std::pair<int, std::string> NewestFeature(const v1::CheckRequest& request);

// The memory lent for a tensor that has streamed_bytes.
StatusOr<SourcePtr> LentBytes(const Case& what, int output, int input);

}  // namespace precision
