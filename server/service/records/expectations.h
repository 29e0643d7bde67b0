// The checks that a test meant to fail, which no gate and no list of flaky cases counts.
#pragma once

#include "precision/v1/history.pb.h"
#include "server/service/database/database.h"

namespace precision {

// With `by_report`, it notes the reports that have the ids now, in place of the ids themselves.
Status ExpectFailures(Database& database, const v1::ExpectFailuresRequest& request, bool by_report,
                      int64_t now);
// A condition on the table of reports.
inline constexpr const char* kNotExpected =
    "(verdict = 1 OR NOT EXISTS (SELECT 1 FROM expected WHERE expected.request_id IN "
    "(reports.request_id, reports.report_id)))";

}  // namespace precision
