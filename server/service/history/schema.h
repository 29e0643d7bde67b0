// The history's tables, and the way from each released version to the present one.
#pragma once

#include "server/service/database/database.h"

namespace precision {

// 0 for an empty database. It needs no right but to read.
StatusOr<int64_t> SchemaVersion(Database& database);
// Whether it has tables, and not the present ones.
bool IsOld(int64_t version);

// Brings a database of `version` up to date, and checks the role's rights. FAILED_PRECONDITION if
// it is newer than this release.
//
// Older replicas may be using a PostgreSQL database. So each step locks one table, for a moment,
// and can be repeated. UNAVAILABLE if a lock is not to be had at once; call again later.
Status Migrate(Database& database, int64_t version);

// Migrate leaves PostgreSQL's indexes to this, which starts to build one without stopping any
// write. True if none is missing.
StatusOr<bool> BuildMissingIndex(Database& database);

}  // namespace precision
