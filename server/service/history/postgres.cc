#include <libpq-fe.h>
#include <poll.h>

#include <array>
#include <chrono>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "server/core/base/numbers.h"
#include "server/core/base/text.h"
#include "server/service/history/database.h"

namespace precision {
namespace {

using Clock = std::chrono::steady_clock;
using Result = std::unique_ptr<PGresult, decltype(&PQclear)>;

constexpr size_t kMaxPrepared = 256;

// From the catalogue pg_type.
enum TypeId : Oid { kBytea = 17, kInt8 = 20, kInt4 = 23, kFloat8 = 701, kNumeric = 1700 };

std::string Numbered(const std::string& sql) {
  std::string out;
  int count = 0;
  for (const char c : sql) out += c == '?' ? fmt::format("${}", ++count) : std::string(1, c);
  return out;
}

Value Cell(const PGresult* result, int row, int column) {
  if (PQgetisnull(result, row, column) != 0) return {};
  const char* const text = PQgetvalue(result, row, column);
  switch (PQftype(result, column)) {
    case kInt8:
    case kInt4:
    case kNumeric:  // The type of a sum of integers.
      return ParseInteger(text).value_or(0);
    case kFloat8:
      return std::strtod(text, nullptr);
    case kBytea: {
      size_t size = 0;
      const std::unique_ptr<unsigned char, decltype(&PQfreemem)> bytes(
          PQunescapeBytea(reinterpret_cast<const unsigned char*>(text), &size), PQfreemem);
      return std::string(bytes.get(), bytes.get() + size);
    }
    default:
      return std::string(text);
  }
}

// The arrays that libpq takes.
struct Arguments {
  explicit Arguments(const Values& values) : numbers(values.size()) {
    for (size_t i = 0; i < values.size(); ++i) {
      const std::string* bytes = std::get_if<std::string>(&values[i]);
      const auto* const blob = std::get_if<Blob>(&values[i]);
      if (blob != nullptr) bytes = &blob->bytes;
      if (const auto* integer = std::get_if<int64_t>(&values[i]))
        numbers[i] = std::to_string(*integer);
      if (const auto* real = std::get_if<double>(&values[i])) numbers[i] = fmt::format("{}", *real);
      if (!numbers[i].empty()) bytes = &numbers[i];
      pointers.push_back(bytes != nullptr ? bytes->c_str() : nullptr);
      sizes.push_back(blob != nullptr ? static_cast<int>(bytes->size()) : 0);
      binary.push_back(blob != nullptr ? 1 : 0);
    }
  }

  std::vector<std::string> numbers;
  std::vector<const char*> pointers;
  std::vector<int> sizes;
  std::vector<int> binary;
};

// It uses libpq's asynchronous calls, as the plain ones wait for ever on a server that has hung.
class Postgres final : public Database {
 public:
  explicit Postgres(std::chrono::milliseconds timeout) : timeout_(timeout) {}

  Status Open(const std::string& url) {
    const std::string seconds = std::to_string(timeout_.count() / 1000 + 1);
    const std::array<const char*, 5> keys = {"connect_timeout", "application_name",
                                             "client_encoding", "dbname"};
    const std::array<const char*, 5> values = {seconds.c_str(), "precisiond", "UTF8", url.c_str()};
    // Its own complaint about a malformed URL would repeat the password.
    PQconninfoOption* const parsed = PQconninfoParse(url.c_str(), nullptr);
    if (parsed == nullptr) return Invalid("--database is not a well-formed postgresql:// URL");
    PQconninfoFree(parsed);
    connection_.reset(PQconnectdbParams(keys.data(), values.data(), /*expand_dbname=*/1));
    if (PQstatus(get()) != CONNECTION_OK || PQsetnonblocking(get(), 1) != 0) return Failure();
    PQsetNoticeProcessor(
        get(), [](void* /*unused*/, const char* /*notice*/) {}, nullptr);
    // The second frees the locks of a replica that vanished in a transaction.
    const std::string limit = std::to_string(timeout_.count());
    return Execute(
        "SELECT set_config('statement_timeout', ?, false), "
        "set_config('idle_in_transaction_session_timeout', ?, false), set_config('jit', 'off', "
        "false)",
        {limit, limit});
  }

  Dialect dialect() const override { return Dialect::kPostgres; }

  StatusOr<Rows> Query(const std::string& sql, const Values& values) override {
    const Arguments arguments(values);
    const auto count = static_cast<int>(values.size());
    ASSIGN_OR_RETURN(const char* const name, Prepared(sql));
    ASSIGN_OR_RETURN(
        const Result result,
        Await(name != nullptr
                  ? PQsendQueryPrepared(get(), name, count, arguments.pointers.data(),
                                        arguments.sizes.data(), arguments.binary.data(), 0)
                  : PQsendQueryParams(get(), Numbered(sql).c_str(), count, nullptr,
                                      arguments.pointers.data(), arguments.sizes.data(),
                                      arguments.binary.data(), 0)));
    Rows rows(PQntuples(result.get()));
    for (int row = 0; row < std::ssize(rows); ++row) {
      for (int column = 0; column < PQnfields(result.get()); ++column) {
        rows[row].values.push_back(Cell(result.get(), row, column));
      }
    }
    return rows;
  }

 private:
  PGconn* get() const { return connection_.get(); }

  Status Failure() const {
    return Error(StatusCode::kUnavailable, "PostgreSQL: {}",
                 Trim(Split(PQerrorMessage(get()), '\n')[0]));
  }

  // Null for a statement that is planned afresh each time, as a search is best planned for its
  // values.
  StatusOr<const char*> Prepared(const std::string& sql) {
    if (const auto found = prepared_.find(sql); found != prepared_.end())
      return found->second.c_str();
    if (!sql.starts_with("INSERT") || prepared_.size() == kMaxPrepared) return nullptr;
    const std::string name = fmt::format("s{}", prepared_.size());
    RETURN_IF_ERROR(
        Await(PQsendPrepare(get(), name.c_str(), Numbered(sql).c_str(), 0, nullptr)).status());
    return prepared_.emplace(sql, name).first->second.c_str();
  }

  Status AwaitSocket(Clock::time_point deadline) {
    const int unsent = PQflush(get());
    if (unsent < 0) return Failure();
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    pollfd socket{PQsocket(get()), static_cast<int16_t>(unsent > 0 ? POLLIN | POLLOUT : POLLIN), 0};
    if (left <= 0 || poll(&socket, 1, static_cast<int>(left)) == 0) {
      return Error(StatusCode::kUnavailable, "PostgreSQL: no answer in {} ms", timeout_.count());
    }
    return PQconsumeInput(get()) == 1 ? OkStatus() : Failure();
  }

  StatusOr<Result> Await(int sent) {
    if (sent != 1) return Failure();
    const Clock::time_point deadline = Clock::now() + timeout_;
    Result last(nullptr, PQclear);
    while (true) {
      while (PQisBusy(get()) != 0) RETURN_IF_ERROR(AwaitSocket(deadline));
      PGresult* const next = PQgetResult(get());
      if (next == nullptr) break;
      last.reset(next);
    }
    const ExecStatusType status = PQresultStatus(last.get());
    if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) return Failure();
    return last;
  }

  const std::chrono::milliseconds timeout_;
  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_{nullptr, PQfinish};
  std::unordered_map<std::string, std::string> prepared_;
};

}  // namespace

StatusOr<DatabasePtr> OpenPostgres(const std::string& url, std::chrono::milliseconds timeout) {
  auto database = std::make_unique<Postgres>(timeout);
  RETURN_IF_ERROR(database->Open(url));
  return database;
}

}  // namespace precision
