#pragma once

#include <string>
#include <vector>

#include "precision/v1/precision.pb.h"

namespace precision {

// A check, or the error that kept it from being judged.
struct NamedReport {
  std::string name;
  v1::CheckReport report;  // With no results and `error` set, if there was no verdict.
};

// One test case for each output. A failure is a <failure>; bad input or an outage is an <error>.
std::string JunitXml(const std::vector<NamedReport>& reports);

}  // namespace precision
