// What became of one case of `precision check`.
#pragma once

#include <string>

#include "precision/v1/precision.pb.h"

namespace precision {

// A check, or the error that kept it from being judged.
struct NamedReport {
  std::string name;
  v1::CheckReport report = {};     // With no results and `error` set, if there was no verdict.
  std::string known_failure = {};  // Why its manifest expects it to fail, if it does.

  // Bad input or an outage is not the failure that was expected.
  bool FailedAsKnown() const {
    return !known_failure.empty() && report.verdict() == v1::VERDICT_FAIL;
  }
  bool PassedUnexpectedly() const {
    return !known_failure.empty() && report.verdict() == v1::VERDICT_PASS;
  }
};

}  // namespace precision
