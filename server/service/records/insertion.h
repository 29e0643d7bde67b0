#pragma once

#include <span>
#include <string>
#include <vector>

#include "server/service/database/database.h"
#include "server/service/records/record.h"

namespace precision {

// Stores the records in one transaction, with the tallies, runs and series that they add to.
// Returns for each whether it is new; one whose report id is already there changes nothing. It
// still counts as new if it has the stored one's time, as after a commit that was not acknowledged.
StatusOr<std::vector<bool>> InsertRecords(Database& database,
                                          std::span<const Record* const> records);

// Takes a report that has been deleted out of its tallies and its run.
struct Deleted {
  int64_t created;
  int64_t verdict;
  std::string project;
  std::string branch;
  std::string op;
  std::string device;
  std::string run_id;
};
Status Uncount(Database& database, const std::vector<Deleted>& reports);

}  // namespace precision
