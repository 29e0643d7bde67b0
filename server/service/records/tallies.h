// The counts of reports by hour, day and run, which are kept summed up.
#pragma once

#include <span>
#include <string>

#include "server/service/database/database.h"
#include "server/service/records/record.h"

namespace precision {

// A report that has come, or one that has gone.
struct Tallied {
  // The columns of the table of reports that a row for Gone starts with.
  static constexpr const char* kColumns =
      "created, verdict, project, branch, op, device, run_id, build";

  static Tallied Come(const Record& record);
  static Tallied Gone(const Row& row);

  int64_t created;
  int64_t verdict;
  std::string project;
  std::string branch;
  std::string op;
  std::string device;
  std::string run_id;
  std::string build;
  int64_t change;  // 1 or -1.
};

// Brings their tallies and runs up to date, and deletes those that are left with no report.
Status Recount(Database& database, std::span<const Tallied> reports);

}  // namespace precision
