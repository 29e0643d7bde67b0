// The cases that keep turning between pass and fail from build to build.
#pragma once

#include <vector>

#include "precision/v1/history.pb.h"
#include "server/service/database/conditions.h"

namespace precision {

struct TurningCase {
  v1::Flaky flaky;  // Without its reports, and with a series that ends at case_name.
  // The rows of the reports of its latest build that passed, and of the latest that failed.
  int64_t passed = 0;
  int64_t failed = 0;
};

// A case is turning if it turned at least 4 times in its latest 20 builds. A build fails if any of
// its checks of the case did. A build at which at least 5 cases failed on a device, and under a
// quarter passed, was broken as a whole and is left out.
//
// `cases` is over the table of reports, and picks cases by name. The result is in no order.
StatusOr<std::vector<TurningCase>> FindTurning(Database& database, const Conditions& cases,
                                               const v1::ListFlakyRequest& request);

}  // namespace precision
