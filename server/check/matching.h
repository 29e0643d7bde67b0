// Pairs the tensors of an output's files.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "server/engine/scan_plan.h"
#include "server/formats/format.h"

namespace precision {

struct Match {
  std::string name;                               // Empty for two files of one tensor each.
  std::array<const Entry*, kRoles> entries = {};  // Null where a file has no tensor of the name.
};

// Keeps only the tensor named `key`. A file that does not name its tensor is left alone, so that
// one key can serve a container and a plain file.
Status SelectKey(const std::string& key, Entries& entries);

// The golden's tensors in its order, then the actual's others. `baseline` may be null. It is an
// error if no name is on both sides.
StatusOr<std::vector<Match>> MatchEntries(const Entries& actual, const Entries& golden,
                                          const Entries* baseline);

}  // namespace precision
