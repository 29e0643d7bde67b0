#pragma once

#include <algorithm>
#include <string>

#include "absl/strings/str_replace.h"
#include "precision/v1/history.pb.h"
#include "server/core/base/numbers.h"
#include "server/core/base/text.h"
#include "server/service/database/database.h"

namespace precision {

inline bool Searches(const v1::SeriesFilter& filter, const std::string& /*field*/) {
  return filter.search();
}
inline bool Searches(const v1::ReportFilter& filter, const std::string& field) {
  return filter.search() && std::ranges::count(filter.exact(), field) == 0;
}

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
    const bool sqlite = database.dialect() == Database::Dialect::kSqlite;
    if (sqlite && anywhere && !std::ranges::all_of(text, absl::ascii_isascii))
      return And("contains_text(" + column + ", ?)", {ColumnText(Trim(text))});
    const std::string plain =
        absl::StrReplaceAll(ColumnText(Trim(text)), {{"!", "!!"}, {"%", "!%"}, {"_", "!_"}});
    return And(column + (sqlite ? " LIKE" : " ILIKE") + " ? ESCAPE '!'",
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
    return Named(database, filter, "case_name", filter.case_name());
  }

  // Like or Equal, as the filter says.
  template <typename Filter>
  Conditions& Named(const Database& database, const Filter& filter, const std::string& column,
                    const std::string& text) {
    return Searches(filter, column) ? Like(database, column, text, true) : Equal(column, text);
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
