// The record of who accepted which drift.
#pragma once

#include <set>
#include <span>
#include <string>

#include "server/service/drift/points.h"

namespace precision {

// One call of AcceptDrifts.
struct Acceptance {
  std::string id;
  std::string token;  // Its name.
  int64_t time = 0;
};

// Makes the level after each drift, which has its evidence, the norm of its series. A series that
// has this acceptance already is left alone.
Status AcceptLevels(Database& database, std::span<const v1::Drift> drifts,
                    const Acceptance& acceptance);
// The ids of the series that have it.
StatusOr<std::set<std::string>> AcceptedSeries(Database& database, const std::string& acceptance);
// Takes one back, and counts its series. Errors are those of HistoryService.
StatusOr<int64_t> UndoAcceptance(Database& database, const v1::UndoAcceptRequest& request);

// Marks each point at which a norm of one of the series has started. The present one is at `norm`.
Status MarkAcceptances(Database& database, const Values& series, int64_t norm, Points& points);

}  // namespace precision
