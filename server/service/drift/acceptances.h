// The record of who accepted which drift.
#pragma once

#include <span>
#include <string>

#include "server/service/drift/points.h"

namespace precision {

// Makes the level after each drift, which has its evidence, the norm of its series.
Status AcceptLevels(Database& database, std::span<const v1::Drift> drifts, const std::string& token,
                    int64_t now);
// Takes back the last of those, in the series that match, and counts them.
StatusOr<int64_t> UndoLatestAccept(Database& database, const v1::SeriesFilter& filter);

// Marks each point at which a norm of the series has started. The present one is at `norm`.
Status MarkAcceptances(Database& database, const std::string& series, int64_t norm, Points& points);

}  // namespace precision
