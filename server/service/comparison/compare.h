// One set of reports against another. docs/history.md describes the rules.

#pragma once

#include "precision/v1/history.pb.h"
#include "server/service/database/database.h"

namespace precision {

// Errors are those of HistoryService.
StatusOr<v1::Comparison> CompareSides(Database& database, const v1::CompareRequest& request,
                                      double min_ratio);

}  // namespace precision
