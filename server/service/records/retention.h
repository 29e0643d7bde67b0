#pragma once

#include <set>
#include <string>

#include "server/service/database/database.h"

namespace precision {

// One pass that deletes what is older than a time. Each step is a short transaction, so that checks
// are stored between them, and a step that fails can be taken again. One caller at a time.
class Sweep {
 public:
  explicit Sweep(int64_t cutoff) : cutoff_(cutoff) {}

  bool done() const { return stage_ == Stage::kDone; }
  Status Step(Database& database);

 private:
  enum class Stage { kReports, kPoints, kBuilds, kDone };

  Status DeleteReports(Database& database);
  Status DeletePoints(Database& database);
  Status DeleteBuilds(Database& database);

  int64_t cutoff_;
  Stage stage_ = Stage::kReports;
  std::string after_;                  // The last key that this stage has dealt with.
  int64_t last_report_ = 0;            // When the points were first looked at.
  std::set<std::string> live_builds_;  // Points have no index by build.
};

}  // namespace precision
