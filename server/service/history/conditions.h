#pragma once

#include <algorithm>
#include <string>

#include "server/service/history/database.h"
#include "server/service/history/record.h"

namespace precision {

// A WHERE clause. SQL comes only from the program's literals, and all else goes in as values.
struct Conditions {
  std::string sql = " WHERE 1 = 1";
  Values values;

  Conditions& And(const std::string& condition, const Values& more = {}) {
    sql += " AND " + condition;
    values.insert(values.end(), more.begin(), more.end());
    return *this;
  }

  // Empty text matches anything.
  Conditions& Equal(const std::string& column, const std::string& text) {
    return text.empty() ? *this : And(column + " = ?", {ColumnText(text)});
  }

  // The four fields that every filter has.
  template <typename Filter>
  Conditions& Subject(const Filter& filter) {
    Equal("project", filter.project()).Equal("branch", filter.branch());
    return Equal("op", filter.op()).Equal("device", filter.device());
  }

  // Runs "`head` WHERE ... `order` LIMIT `limit`".
  StatusOr<Rows> Select(Database& database, const std::string& head, const std::string& order,
                        int64_t limit) const {
    Values all = values;
    all.emplace_back(limit);
    return database.Query(head + sql + " " + order + " LIMIT ?", all);
  }
};

inline int64_t PageSize(uint32_t asked, uint32_t most) {
  return asked == 0 ? 50 : std::min(asked, most);
}

}  // namespace precision
