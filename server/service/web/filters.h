// What a page's address selects, and the form that changes it.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "server/service/history/history.h"
#include "server/service/web/layout.h"

namespace precision {

// In an address, the value that selects what has no name.
inline constexpr std::string_view kUnnamed = "(unnamed)";
inline std::string OrUnnamed(const std::string& name) {
  return name.empty() ? std::string(kUnnamed) : name;
}

// Links say exact=1. Without it, a value is a search: spaces around it do not count, and a case,
// run or build may be given in part.
inline Query Exactly(const Query& query) { return With(query, {{"exact", "1"}}); }

v1::SeriesFilter SeriesFilterOf(const Query& query);
// With the verdict and the time: `since` and `until`, or else `days`.
StatusOr<v1::ReportFilter> ReportFilterOf(const Query& query);

// The start of the last `days`, at a whole hour or day so that the tallies cover just that time.
struct Window {
  int64_t since;
  int64_t span;
};
StatusOr<Window> WindowOf(const std::string& days);
// As `since` and `until` take it.
std::string AddressTime(int64_t micros);

// Fields for project, branch, op and device, with recent names suggested, then `more` and `extra`.
StatusOr<Html> FilterForm(const History::Reader& history, const Query& query,
                          const std::vector<std::string>& more, const Html& extra = {});

}  // namespace precision
