// The trials that broke a kernel before, for a new search to try first.
#pragma once

#include <string>
#include <vector>

#include "precision/v1/precision.pb.h"
#include "server/service/database/database.h"

namespace precision {

// RecordSearchResponse.earlier_replays, up to date with all that is stored.
StatusOr<std::vector<std::string>> EarlierReplays(Database& database, const v1::Subject& subject);

}  // namespace precision
