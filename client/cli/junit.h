#pragma once

#include <string>
#include <vector>

#include "client/cli/named_report.h"

namespace precision {

// One test case for each output. A failure is a <failure>; bad input or an outage is an <error>.
// A known failure is <skipped>, as under pytest.
std::string JunitXml(const std::vector<NamedReport>& reports);

}  // namespace precision
