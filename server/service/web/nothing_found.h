#pragma once

#include "server/service/web/views.h"

namespace precision {

// For a page with nothing to list. If no check matches the address, whatever its verdict, this is a
// card that says why, to stand in place of a "None" that would read as good news. Else it is empty.
StatusOr<Html> WhyNothingMatches(const Visit& visit, const Query& query);

}  // namespace precision
