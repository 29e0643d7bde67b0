#include "server/service/database/database.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/strings/str_replace.h"
#include "server/core/base/escape.h"
#include "server/core/base/sha256.h"

namespace precision {
namespace {

constexpr size_t kMaxRowsPerStatement = 64;
// Small batches take one statement each; the rest share a few sizes, so that few get prepared.
constexpr size_t kMaxExactRows = 16;

}  // namespace

std::string ColumnText(std::string_view text) {
  return absl::StrReplaceAll(ValidUtf8(text), {{absl::string_view("\0", 1), "\\x00"}});
}

std::string KeyOf(std::initializer_list<std::string_view> parts) {
  std::string joined;
  for (const std::string_view part : parts)
    joined.append(std::to_string(part.size())).append(":").append(part);
  return Sha256::Of(joined).substr(0, 32);
}

int64_t Row::Integer(size_t column) const {
  const auto* const integer = std::get_if<int64_t>(&values.at(column));
  return integer != nullptr ? *integer : 0;
}

std::optional<double> Row::Real(size_t column) const {
  if (const auto* const real = std::get_if<double>(&values.at(column))) return *real;
  if (std::holds_alternative<int64_t>(values[column])) return static_cast<double>(Integer(column));
  return std::nullopt;
}

const std::string& Row::Text(size_t column) const {
  static const std::string kNone;
  if (const auto* const blob = std::get_if<Blob>(&values.at(column))) return blob->bytes;
  const auto* const text = std::get_if<std::string>(&values[column]);
  return text != nullptr ? *text : kNone;
}

StatusOr<Rows> Database::InsertMany(const std::string& head, std::vector<Values> rows,
                                    const std::string& tail) {
  Rows returned;
  for (size_t first = 0; first < rows.size();) {
    size_t count = std::min(rows.size() - first, kMaxRowsPerStatement);
    if (count > kMaxExactRows) count = std::bit_floor(count);
    std::string sql = head + " VALUES ";
    Values values;
    for (size_t i = 0; i < count; ++i) {
      sql += i == 0 ? "(" : ",(";
      for (Value& value : rows[first + i]) {
        sql += "?,";
        values.push_back(std::move(value));
      }
      sql.back() = ')';
    }
    sql += ' ';
    sql += tail;
    ASSIGN_OR_RETURN(Rows part, Query(sql, values));
    std::ranges::move(part, std::back_inserter(returned));
    first += count;
  }
  return returned;
}

StatusOr<Rows> Database::QueryIn(const std::string& head, const Values& keys,
                                 const std::string& tail, const Values& before) {
  constexpr size_t kMostKeys = 256;
  Rows all;
  for (size_t first = 0; first < keys.size(); first += kMostKeys) {
    // The last key is repeated, so that there are few statements to prepare.
    const size_t count = std::bit_ceil(std::min(keys.size() - first, kMostKeys));
    std::string marks;
    Values values = before;
    for (size_t i = 0; i < count; ++i) {
      marks += i == 0 ? "?" : ",?";
      values.push_back(keys[std::min(first + i, keys.size() - 1)]);
    }
    ASSIGN_OR_RETURN(Rows part, Query(fmt::format("{} IN ({}) {}", head, marks, tail), values));
    std::ranges::move(part, std::back_inserter(all));
  }
  return all;
}

Status Database::Transaction(absl::FunctionRef<Status()> work) {
  if (in_transaction_) return work();
  // SQLite does not wait for the write lock in the middle of a transaction, only at its start.
  RETURN_IF_ERROR(Execute(dialect() == Dialect::kSqlite ? "BEGIN IMMEDIATE" : "BEGIN"));
  in_transaction_ = true;
  const Status status = work();
  in_transaction_ = false;
  return status.ok() ? Execute("COMMIT") : status;
}

}  // namespace precision
