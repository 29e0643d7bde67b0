// What a page's address selects, and the form that changes it.

#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "server/service/history/caller_history.h"
#include "server/service/web/layout.h"

namespace precision {

// In an address, the value that selects what has no name.
inline constexpr std::string_view kUnnamed = "(unnamed)";
inline std::string OrUnnamed(const std::string& name) {
  return name.empty() ? std::string(kUnnamed) : name;
}

// Links say exact=1, and their names are taken as they are. So is a name in double quotes. Any
// other is a search: spaces around it do not count, and a case, run or build may be given in part.
inline Query Exactly(const Query& query) { return With(query, {{"exact", "1"}}); }
// The address's project, branch, op and device, for a link that says exact=1.
Query ScopeOf(const Query& query);
// Those and its times, for a link that does not.
Query SharedFilters(const Query& query);
// All the names in the address, likewise.
Query Retyped(const Query& query);
// The address without its times.
Query Timeless(const Query& query);

struct NameFilter {
  std::string field;
  std::string text;
  bool in_part;
  Query alone;  // An address with no other filter.
};
// Those that the address sets.
std::vector<NameFilter> NameFilters(const Query& query);

// Selects the case of a Subject or a Series.
template <typename Case>
Query CaseQuery(const Case& of) {
  return Exactly({{"project", OrUnnamed(of.project())},
                  {"branch", OrUnnamed(of.branch())},
                  {"op", OrUnnamed(of.op())},
                  {"device", OrUnnamed(of.device())},
                  {"case", OrUnnamed(of.case_name())}});
}

v1::SeriesFilter SeriesFilterOf(const Query& query);
// With the verdict and the times: `until`, and `since` or else the `days` before `until`.
StatusOr<v1::ReportFilter> ReportFilterOf(const Query& query);

inline constexpr const char* kDefaultDays = "14";
// As `since` and `until` take it, to the minute or, if need be, the microsecond.
std::string AddressTime(int64_t micros);

// The address without the filters that a page does not obey, and a line that names those.
Query Heeded(Query query, std::span<const std::string_view> filters);
Html UnheededNote(const Query& query, std::span<const std::string_view> filters);

// A field for each filter, with recent names suggested. Sent as it is, it selects the same.
StatusOr<Html> FilterForm(const CallerHistory& history, const Query& query,
                          std::span<const std::string_view> filters);

}  // namespace precision
