#pragma once

#include "server/service/history/database.h"

namespace precision {

// Creates the tables, or brings older ones up to date. FAILED_PRECONDITION, with nothing changed,
// for a database that a newer release has written. Safe for replicas that start together.
Status Migrate(Database& database);

}  // namespace precision
