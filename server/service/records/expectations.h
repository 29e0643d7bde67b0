// The checks that a test meant to fail, which no run, no gate and no list of flaky cases counts.
#pragma once

#include <string>

#include "precision/v1/history.pb.h"
#include "server/service/database/database.h"

namespace precision {

// Errors are those of HistoryService.
StatusOr<v1::ExpectFailuresResponse> ExpectFailures(Database& database,
                                                    const v1::ExpectFailuresRequest& request);

// For the migration from a table of request ids: marks the reports that had each id at the time,
// unless they are of several projects. It can be repeated.
Status PinExpectedIds(Database& database);

// A condition on the table of reports, under this name.
inline std::string IsExpected(const std::string& table = "reports") {
  return fmt::format(
      "({0}.verdict <> 1 AND EXISTS (SELECT 1 FROM expected WHERE expected.request_id = "
      "{0}.report_id AND expected.run IS NOT NULL))",
      table);
}

}  // namespace precision
