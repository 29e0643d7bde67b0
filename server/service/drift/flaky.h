// What both passed and failed at one build, or keeps turning from build to build.
#pragma once

#include "precision/v1/history.pb.h"
#include "server/service/database/database.h"

namespace precision {

// Errors are those of HistoryService.
StatusOr<v1::ListFlakyResponse> ListFlaky(Database& database, const v1::ListFlakyRequest& request);

}  // namespace precision
