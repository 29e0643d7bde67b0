// Writing many rows, of which some may be there already.
#pragma once

#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/service/database/database.h"

namespace precision {

// The end of an INSERT that adds to a row that is already there.
inline std::string OnConflict(std::string_view table, std::string_view key,
                              std::initializer_list<std::string_view> added,
                              std::initializer_list<std::string_view> replaced = {}) {
  std::string sql = fmt::format("ON CONFLICT ({}) DO UPDATE SET ", key);
  for (const auto column : added)
    sql += fmt::format("{1} = {0}.{1} + excluded.{1},", table, column);
  for (const auto column : replaced) sql += fmt::format("{0} = excluded.{0},", column);
  sql.pop_back();
  return sql;
}

// Moves the rows out in the order of their keys, in which every replica locks them.
template <typename Key>
std::vector<Values> RowsOf(std::map<Key, Values>& by_key) {
  std::vector<Values> rows;
  rows.reserve(by_key.size());
  for (auto& [key, row] : by_key) rows.push_back(std::move(row));
  return rows;
}

}  // namespace precision
