// A report for people. Users' text is escaped in both forms.
#pragma once

#include <string>

#include "precision/v1/precision.pb.h"

namespace precision {

// What `precision check` prints: the verdict, the broken rules, likely causes and worst elements.
std::string ReportText(const v1::CheckReport& report, bool colour = false);

// One self-contained page.
std::string ReportHtml(const v1::CheckReport& report);

}  // namespace precision
