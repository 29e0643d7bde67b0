// A report for people. Users' text is escaped in both forms.
#pragma once

#include <string>
#include <vector>

#include "precision/v1/precision.pb.h"

namespace precision {

// What `precision check` prints: the verdict, the broken rules, likely causes and worst elements.
std::string ReportText(const v1::CheckReport& report, bool colour = false);

// "output: rule: note" for each advisory which says that a wrong output could have passed.
std::vector<std::string> ReportWarnings(const v1::CheckReport& report);

// One self-contained page.
std::string ReportHtml(const v1::CheckReport& report);

}  // namespace precision
