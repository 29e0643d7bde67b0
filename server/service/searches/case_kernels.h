// The kernels of one case, worked out from its stored searches.
#pragma once

#include <string>
#include <vector>

#include "precision/v1/history.pb.h"
#include "server/service/database/database.h"

namespace precision {

struct CaseKernel {
  v1::Kernel kernel;  // It fits a page by itself, for which it may leave out findings.
  int64_t open_count = 0;
  int64_t known_count = 0;
  bool informed = false;  // As in Timeline.
};

// One for each device, and none if the case has no search left. `key` is a SearchedCaseKey.
StatusOr<std::vector<CaseKernel>> KernelsOfCase(Database& database, const std::string& key);

}  // namespace precision
