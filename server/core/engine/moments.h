// What the scores of a whole tensor need from one tile.
#pragma once

#include "server/core/engine/tile.h"

namespace precision {

// Adds a clean tile to the moments and the golden's magnitudes.
template <typename T>
void AddMoments(const Tile<T>& tile, Stats& stats);

}  // namespace precision
