// The failures of a series' case that its points do not hold.
#pragma once

#include "server/service/drift/points.h"

namespace precision {

// A point holds only its latest report, and a crash, bad input or a search makes none. This counts
// those, gives each point its failed_report_id, and adds a point for a build that has only those.
Status AddFailures(Database& database, const v1::Series& series, Points& points);

}  // namespace precision
