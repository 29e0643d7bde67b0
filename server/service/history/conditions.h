#pragma once

#include <algorithm>
#include <string>

#include "absl/strings/str_replace.h"
#include "server/core/base/numbers.h"
#include "server/core/base/text.h"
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

  // `text` anywhere in the column, or at its start, whatever its case and the spaces around it.
  Conditions& Like(const Database& database, const std::string& column, const std::string& text,
                   bool anywhere) {
    if (Trim(text).empty()) return *this;
    const std::string plain =
        absl::StrReplaceAll(ColumnText(Trim(text)), {{"!", "!!"}, {"%", "!%"}, {"_", "!_"}});
    return And(column + (database.dialect() == Database::Dialect::kSqlite ? " LIKE" : " ILIKE") +
                   " ? ESCAPE '!'",
               {(anywhere ? "%" : "") + plain + "%"});
  }

  // The four fields that every filter has.
  template <typename Filter>
  Conditions& Subject(const Filter& filter) {
    for (const char* const column : {"project", "branch", "op", "device"}) {
      if (std::ranges::count(filter.unnamed(), column) > 0) And(column + std::string(" = ''"));
    }
    Equal("project", filter.project()).Equal("branch", filter.branch());
    return Equal("op", filter.op()).Equal("device", filter.device());
  }

  template <typename Filter>
  Conditions& Case(const Database& database, const Filter& filter) {
    if (std::ranges::count(filter.unnamed(), "case_name") > 0) And("case_name = ''");
    return filter.search() ? Like(database, "case_name", filter.case_name(), true)
                           : Equal("case_name", filter.case_name());
  }

  // Runs "`head` WHERE ... `order` LIMIT `limit`".
  StatusOr<Rows> Select(Database& database, const std::string& head, const std::string& order,
                        int64_t limit) const {
    Values all = values;
    all.emplace_back(limit);
    return database.Query(head + sql + " " + order + " LIMIT ?", all);
  }
};

// For a list whose page token is an offset.
inline StatusOr<int64_t> PageOffset(const std::string& token) {
  const int64_t offset = token.empty() ? 0 : ParseInteger(token).value_or(-1);
  if (offset < 0 || offset > INT32_MAX) return Invalid("the page token is malformed");
  return offset;
}

inline int64_t PageSize(uint32_t asked, uint32_t most) {
  return asked == 0 ? 50 : std::min(asked, most);
}

}  // namespace precision
