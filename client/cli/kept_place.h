// Where `precision fetch` may write a file whose name came from whoever ran the check.
#pragma once

#include <filesystem>
#include <string>

#include "server/core/base/status.h"

namespace precision {

// The path of `name` below `folder`, with the folders made and any earlier file removed.
// InvalidArgument if the name leads outside, or if `folder` or anything on the way is a link.
StatusOr<std::filesystem::path> MakePlace(const std::filesystem::path& folder,
                                          const std::string& name);

}  // namespace precision
