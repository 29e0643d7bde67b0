#pragma once

#include "precision/v1/precision.pb.h"
#include "server/core/report/html.h"

namespace precision {

// One report, with no script and no reference to anything outside the page.
Html ReportArticle(const v1::CheckReport& report);

}  // namespace precision
