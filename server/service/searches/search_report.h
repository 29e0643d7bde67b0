// From a call of RecordSearch to the report that stands for its search.
#pragma once

#include "precision/v1/precision.pb.h"
#include "server/core/check/limits.h"

namespace precision {

// Errors are those of RecordSearch. Every call of one search gives the same report id.
StatusOr<v1::CheckReport> ReportOfSearch(const v1::RecordSearchRequest& request,
                                         const CheckLimits& limits);

}  // namespace precision
