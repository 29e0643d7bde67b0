// The two sides of a comparison: which reports they stand for, case by case.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "precision/v1/history.pb.h"
#include "server/service/database/database.h"

namespace precision {

struct ReportRef {
  enum class Kind : uint8_t { kCheck, kTrial, kPassedSearch, kUnpassedSearch };

  int64_t id = 0;
  int32_t number = 1;  // Of the check within its test, which "#2" after the case gives.
  int32_t age = 0;     // How many builds before the side's latest.
  Kind kind = Kind::kCheck;
  bool expected = false;
};

struct CaseRefs {
  std::vector<ReportRef> base;
  std::vector<ReportRef> head;
};

// By the project, op, device and case, with a NUL after each. The case has no number, and across
// devices the device is empty.
using Cases = std::map<std::string, CaseRefs>;

// Gives `sides` the builds that they stand for. The base's checks that were expected to fail are
// left out, though not its searches.
StatusOr<Cases> ListCases(Database& database, const v1::CompareRequest& request,
                          v1::Comparison& sides);

// Adds to a side's other_builds, if it is not the side's own.
void NoteBuild(const std::string& build, v1::Side& side);

}  // namespace precision
