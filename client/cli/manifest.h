#pragma once

#include <string>
#include <vector>

#include "client/cli/case_spec.h"

namespace precision {

struct ManifestLine {
  int number = 0;
  Status status;                   // An error if the line is malformed.
  CaseSpec spec;                   // As much as was understood.
  std::string known_failure = {};  // Why the case is known to fail, if it is.
};

// Reads JSON Lines, one case a line, each on top of `defaults`. Relative paths start at the
// manifest's folder. A file with no case is an error, as it would pass.
StatusOr<std::vector<ManifestLine>> ReadManifest(const std::string& path, const CaseSpec& defaults);
std::vector<ManifestLine> ParseManifest(std::string_view bytes, const std::string& folder,
                                        const CaseSpec& defaults);

}  // namespace precision
