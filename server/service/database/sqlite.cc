#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_replace.h>
#include <fnmatch.h>
#include <sqlite3.h>

#include <chrono>
#include <clocale>
#include <memory>
#include <string>
#include <unordered_map>

#include "server/service/database/database.h"

namespace precision {
namespace {

constexpr size_t kMaxPrepared = 256;

int Bind(sqlite3_stmt* statement, int place, const Value& value) {
  if (const auto* integer = std::get_if<int64_t>(&value))
    return sqlite3_bind_int64(statement, place, *integer);
  if (const auto* real = std::get_if<double>(&value))
    return sqlite3_bind_double(statement, place, *real);
  if (const auto* text = std::get_if<std::string>(&value)) {
    return sqlite3_bind_text64(statement, place, text->data(), text->size(), SQLITE_STATIC,
                               SQLITE_UTF8);
  }
  if (const auto* blob = std::get_if<Blob>(&value)) {
    return sqlite3_bind_blob64(statement, place, blob->bytes.data(), blob->bytes.size(),
                               SQLITE_STATIC);
  }
  return sqlite3_bind_null(statement, place);
}

Value Column(sqlite3_stmt* statement, int column) {
  switch (sqlite3_column_type(statement, column)) {
    case SQLITE_NULL:
      return {};
    case SQLITE_INTEGER:
      return int64_t{sqlite3_column_int64(statement, column)};
    case SQLITE_FLOAT:
      return sqlite3_column_double(statement, column);
    default:
      const auto* const bytes = static_cast<const char*>(sqlite3_column_blob(statement, column));
      return std::string(bytes, bytes + sqlite3_column_bytes(statement, column));
  }
}

// contains_text(text, part), whatever the case. SQLite's own LIKE knows only that of ASCII.
void ContainsText(sqlite3_context* context, int /*count*/, sqlite3_value** arguments) {
  static const locale_t kUnicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const auto text = [&](int i) {
    const auto* const bytes = reinterpret_cast<const char*>(sqlite3_value_text(arguments[i]));
    return bytes != nullptr ? bytes : "";
  };
  const std::string part =
      absl::StrReplaceAll(text(1), {{"\\", "\\\\"}, {"*", "\\*"}, {"?", "\\?"}, {"[", "\\["}});
  const locale_t before = uselocale(kUnicode);
  sqlite3_result_int(context,
                     fnmatch(("*" + part + "*").c_str(), text(0), FNM_CASEFOLD) == 0 ? 1 : 0);
  uselocale(before);
}

class Sqlite final : public Database {
 public:
  Status Open(const std::string& path, std::chrono::milliseconds timeout) {
    sqlite3* opened = nullptr;
    const int code =
        sqlite3_open_v2(path.c_str(), &opened,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, nullptr);
    handle_.reset(opened);
    if (code != SQLITE_OK) return Failure();
    sqlite3_busy_timeout(opened, static_cast<int>(timeout.count()));
    sqlite3_create_function(opened, "contains_text", 2, SQLITE_UTF8, nullptr, ContainsText, nullptr,
                            nullptr);
    // A commit is on the disk, so it survives a power cut. Writer shares each among many reports.
    for (const char* const pragma :
         {"journal_mode = WAL", "synchronous = FULL", "temp_store = MEMORY",
          "wal_autocheckpoint = 8000", "journal_size_limit = 67108864"}) {
      RETURN_IF_ERROR(Execute(std::string("PRAGMA ") + pragma));
    }
    return OkStatus();
  }

  Dialect dialect() const override { return Dialect::kSqlite; }

  StatusOr<Rows> Query(const std::string& sql, const Values& values) override {
    ASSIGN_OR_RETURN(sqlite3_stmt* const statement, Prepared(sql));
    const absl::Cleanup reset = [statement] { sqlite3_reset(statement); };
    for (int i = 0; i < std::ssize(values); ++i) {
      if (Bind(statement, i + 1, values[i]) != SQLITE_OK) return Failure();
    }
    Rows rows;
    for (int code = sqlite3_step(statement); code != SQLITE_DONE; code = sqlite3_step(statement)) {
      if (code != SQLITE_ROW) return Failure();
      Values& row = rows.emplace_back().values;
      for (int i = 0; i < sqlite3_column_count(statement); ++i) row.push_back(Column(statement, i));
    }
    return rows;
  }

 private:
  using Statement = std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)>;

  Status Failure() const {
    const int code = sqlite3_errcode(handle_.get());
    return Error(code == SQLITE_CONSTRAINT || code == SQLITE_TOOBIG ? StatusCode::kDataLoss
                                                                    : StatusCode::kUnavailable,
                 "SQLite: {}", sqlite3_errmsg(handle_.get()));
  }

  StatusOr<sqlite3_stmt*> Prepared(const std::string& sql) {
    if (const auto found = prepared_.find(sql); found != prepared_.end())
      return found->second.get();
    if (prepared_.size() == kMaxPrepared) prepared_.clear();
    sqlite3_stmt* statement = nullptr;
    if (sqlite3_prepare_v2(handle_.get(), sql.c_str(), -1, &statement, nullptr) != SQLITE_OK)
      return Failure();
    prepared_.emplace(sql, Statement(statement, sqlite3_finalize));
    return statement;
  }

  std::unique_ptr<sqlite3, decltype(&sqlite3_close)> handle_{nullptr, sqlite3_close};
  std::unordered_map<std::string, Statement> prepared_;
};

}  // namespace

StatusOr<DatabasePtr> OpenSqlite(const std::string& path, std::chrono::milliseconds timeout) {
  auto database = std::make_unique<Sqlite>();
  RETURN_IF_ERROR(Within(path, database->Open(path, timeout)));
  return database;
}

}  // namespace precision
