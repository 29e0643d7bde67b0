#pragma once

#include <span>
#include <vector>

#include "server/service/database/database.h"
#include "server/service/records/record.h"

namespace precision {

// Stores the records in one transaction, with the tallies, runs and series that they add to.
// Returns for each whether it is new; one whose report id is already there changes nothing. It
// still counts as new if it has the stored one's time, as after a commit that was not acknowledged.
//
// A search's record replaces one of a lower revision, and is new if it is the first with an end.
StatusOr<std::vector<bool>> InsertRecords(Database& database,
                                          std::span<const Record* const> records);

}  // namespace precision
