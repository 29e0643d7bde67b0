// Gathers the entries that are parts of one tensor. What it gives points into what it is given.
#pragma once

#include <span>
#include <string>

#include "absl/functional/function_ref.h"
#include "server/core/formats/format.h"

namespace precision {

struct PartListing {
  std::string label;
  const Entries* entries;
};

// One entry for each name that any of the listings has, with a part for each of those.
Entries GatherByName(std::span<const PartListing> listings);

// NAME, NAME#2 and so on become one entry, with a part for each step, if `joins` that name.
Entries GatherRuns(const Entries& entries, absl::FunctionRef<bool(const std::string&)> joins);

}  // namespace precision
