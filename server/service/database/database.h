// The little of SQLite and PostgreSQL that the history needs, behind one interface.
#pragma once

#include <absl/functional/function_ref.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "server/core/base/status.h"

namespace precision {

struct Blob {
  std::string bytes;
};

// No value may be NaN, which SQLite would store as NULL.
using Value = std::variant<std::monostate, int64_t, double, std::string, Blob>;
using Values = std::vector<Value>;

// PostgreSQL's text cannot hold a NUL, so columns spell it out. The stored report keeps it.
std::string ColumnText(std::string_view text);

// 32 hexadecimal digits that identify the parts. Keys are stored, so this must never change.
std::string KeyOf(std::initializer_list<std::string_view> parts);

struct Row {
  Values values;

  // Each gives zero, or nothing, for NULL.
  int64_t Integer(size_t column) const;
  std::optional<double> Real(size_t column) const;
  // Text or a blob.
  const std::string& Text(size_t column) const;
};
using Rows = std::vector<Row>;

// One connection, for one thread at a time. After any error it should be dropped:
//
//   DATA_LOSS            The database refuses these values, and would again.
//   FAILED_PRECONDITION  It refuses this server, for a reason that an operator must mend.
//   UNAVAILABLE          Anything else.
class Database {
 public:
  enum class Dialect { kSqlite, kPostgres };

  virtual ~Database() = default;
  virtual Dialect dialect() const = 0;

  // One statement, with a ? for each value. `sql` holds no data, as it is prepared once and kept.
  virtual StatusOr<Rows> Query(const std::string& sql, const Values& values = {}) = 0;

  Status Execute(const std::string& sql, const Values& values = {}) {
    return Query(sql, values).status();
  }
  // For a statement that no transaction may hold. The server sets it no time limit.
  virtual Status ExecuteAlone(const std::string& sql) { return Execute(sql); }
  // Runs "`head` VALUES (...), (...) `tail`" in as few statements as is practical.
  StatusOr<Rows> InsertMany(const std::string& head, std::vector<Values> rows,
                            const std::string& tail = "");
  // Runs "`head` IN (...) `tail`" likewise. `before` are the values of `head`.
  StatusOr<Rows> QueryIn(const std::string& head, const Values& keys, const std::string& tail = "",
                         const Values& before = {});
  // Commits if `work` succeeds, and else leaves the connection fit only to be dropped. Within
  // another transaction, it is part of that one.
  Status Transaction(absl::FunctionRef<Status()> work);

 private:
  bool in_transaction_ = false;
};

using DatabasePtr = std::unique_ptr<Database>;
using Connector = std::function<StatusOr<DatabasePtr>()>;

// `timeout` bounds each wait for a lock or for the database server.
StatusOr<DatabasePtr> OpenSqlite(const std::string& path, std::chrono::milliseconds timeout);
StatusOr<DatabasePtr> OpenPostgres(const std::string& url, std::chrono::milliseconds timeout);

// A key for the database that the URL leads to. It is the same for any role, password or option.
StatusOr<std::string> KeyOfPostgres(const std::string& url);

}  // namespace precision
