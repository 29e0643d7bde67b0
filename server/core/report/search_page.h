// A search and its findings as markup.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "precision/v1/precision.pb.h"
#include "server/core/report/html.h"

namespace precision {

// Makes a link to a stored report. A page that stands alone has none, and gives the report's id.
using ReportLinker = std::function<Html(const std::string& report_id, std::string_view text)>;

// The outcome in a word, in the colour of its verdict.
Html OutcomeBadge(v1::Search::Outcome outcome);

// The command, or else the replay. Nothing if there is neither.
Html HowToRepeat(const std::string& command, const std::string& replay);

// The outcome, the findings with the known ones apart, and the coverage.
Html SearchSections(const v1::Search& search, const ReportLinker& linker);

}  // namespace precision
