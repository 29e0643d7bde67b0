#pragma once

#include "server/service/history/database.h"

namespace precision {

// Creates the tables, or brings older ones up to date. FAILED_PRECONDITION, with nothing changed,
// for a database that a newer release has written. Safe for replicas that start together.
// Changing large tables takes a while, so that is done on a connection from `connect_patiently`.
Status Migrate(Database& database, const Connector& connect_patiently = {});

}  // namespace precision
