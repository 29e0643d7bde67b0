#pragma once

#include <span>
#include <vector>

#include "server/service/history/database.h"
#include "server/service/history/record.h"

namespace precision {

// Stores the records in one transaction, with the tallies, runs and series that they add to.
// Returns for each whether it is new; one whose report id is already there changes nothing.
StatusOr<std::vector<bool>> InsertRecords(Database& database,
                                          std::span<const Record* const> records);

// Deletes up to some thousands of the reports created before `cutoff`, and with the last of them
// what was derived from them. Returns whether any are left.
StatusOr<bool> DeleteSomeBefore(Database& database, int64_t cutoff);

}  // namespace precision
