// Pairs tensors by name.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "server/core/formats/format.h"
#include "server/core/tensor/inputs.h"

namespace precision {

// By input; null for those that an output does not have.
using Listings = std::array<const Entries*, kInputs>;

struct Match {
  std::string name;                                // Empty for two files of one tensor each.
  std::array<const Entry*, kInputs> entries = {};  // Null where a file has no tensor of the name.

  bool paired() const { return entries[kActual] != nullptr && entries[kGolden] != nullptr; }
  // Whether it is Python's own numbers on either side.
  bool incidental() const;
};

struct Matches {
  std::vector<Match> list;  // The golden's tensors in its order, then the actual's others.
  std::string left_out;     // Names what lies beside the tensors and is not compared.
};

// Keeps only the tensor named `key`. A file that does not name its tensor is left alone, so that
// one key can serve a container and a plain file.
Status SelectKey(const std::string& key, Entries& entries);

// Changes the names, and fails if two become one.
Status Rename(const v1::Selection& selection, Entries& entries);

// Whether a result that goes by these names is to be compared.
bool IsSelected(const v1::Selection& selection, std::span<const std::string_view> names);

// It is an error if no name is on both sides.
StatusOr<Matches> MatchEntries(const Listings& listings);

}  // namespace precision
