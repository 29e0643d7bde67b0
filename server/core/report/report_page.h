#pragma once

#include <string_view>

#include "precision/v1/precision.pb.h"
#include "server/core/report/html.h"
#include "server/core/report/search_page.h"

namespace precision {

// One report, with no script and no reference to anything outside the page but what `linker` makes.
// `anchor` starts the ids of its parts, and so differs between the articles of one page.
Html ReportArticle(const v1::CheckReport& report, std::string_view anchor = "output",
                   const ReportLinker& linker = {});

}  // namespace precision
