#include "server/service/database/confined.h"

#include <absl/strings/str_replace.h>

#include <algorithm>
#include <array>
#include <vector>

#include "server/core/base/text.h"

namespace precision {

StatusOr<Rows> ConfinedDatabase::Query(const std::string& sql, const Values& values) {
  const auto is_write = [&](const char* start) { return sql.starts_with(start); };
  if (!who_.confined() ||
      std::ranges::any_of(std::array{"INSERT", "UPDATE", "DELETE", "BEGIN", "COMMIT"}, is_write))
    return whole_.Query(sql, values);
  // SQLite's LIKE ignores case.
  const bool sqlite = dialect() == Dialect::kSqlite;
  // In groups, as SQLite limits the depth of an expression.
  constexpr size_t kGroup = 32;
  std::vector<std::string> tests;
  for (size_t first = 0; first < who_.projects.size(); first += kGroup) {
    const std::vector<std::string> group(std::min(kGroup, who_.projects.size() - first),
                                         sqlite ? "project GLOB ?" : "project LIKE ?");
    tests.push_back("(" + Join(group, " OR ") + ")");
  }
  std::vector<std::string> tables;
  Values all;
  for (const char* const table :
       {"reports", "tallies", "runs", "series", "searched_cases", "kernels"}) {
    if (sql.find(table) == std::string::npos) continue;
    tables.push_back(fmt::format("{0} AS NOT MATERIALIZED (SELECT * FROM {1}{0} WHERE {2})", table,
                                 sqlite ? "main." : "", Join(tests, " OR ")));
    for (const std::string& pattern : who_.projects) {
      all.emplace_back(sqlite ? pattern
                              : absl::StrReplaceAll(
                                    pattern, {{"%", "\\%"}, {"_", "\\_"}, {"*", "%"}, {"?", "_"}}));
    }
  }
  all.insert(all.end(), values.begin(), values.end());
  return whole_.Query(tables.empty() ? sql : fmt::format("WITH {} {}", Join(tables), sql), all);
}

}  // namespace precision
