// One output under several standards. Each has a series, and a newer one goes on from the older.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "server/service/drift/points.h"

namespace precision {

struct OwnSeries {
  std::string key;
  int64_t accepted = 0;  // The position of the build at which its own norm starts.
  Points points = {};    // Its own.
};

// What one of a family has, with what it inherits.
struct Lineage {
  // Those of the builds before its own come first, as if they had other criteria.
  Points points;
  int64_t accepted = 0;
  std::string accepted_in = {};  // The key of the series whose norm that is.
  // Whether another has taken its place. That one then has the drift, and can see it close.
  bool superseded = false;
};
Lineage LineageOf(std::span<const OwnSeries> family, size_t which);

}  // namespace precision
