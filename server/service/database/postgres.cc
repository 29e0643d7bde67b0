#include <libpq-fe.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/core/base/numbers.h"
#include "server/core/base/text.h"
#include "server/service/database/database.h"

namespace precision {
namespace {

using Clock = std::chrono::steady_clock;
using Result = std::unique_ptr<PGresult, decltype(&PQclear)>;

// The timeout on idleness frees the locks of a replica that vanished in a transaction.
constexpr const char* kSettings =
    "SELECT set_config('statement_timeout', $1, true), "
    "set_config('idle_in_transaction_session_timeout', $1, true), set_config('jit', 'off', true)";

// The first characters of an SQLSTATE are its class, which decides the status code.
StatusCode CodeOf(std::string_view state) {
  const auto among = [&](std::initializer_list<std::string_view> starts) {
    return std::ranges::any_of(starts,
                               [&](std::string_view start) { return state.starts_with(start); });
  };
  return among({"22", "23", "54", "P0"})      ? StatusCode::kDataLoss
         : among({"28", "3D", "3F", "42501"}) ? StatusCode::kFailedPrecondition
                                              : StatusCode::kUnavailable;
}

// These are the numbers that the types have in the catalogue pg_type.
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
// It leaves no setting or prepared statement in the session, which a pooler may hand to others.
class Postgres final : public Database {
 public:
  explicit Postgres(std::chrono::milliseconds timeout) : timeout_(timeout) {}

  Status Open(const std::string& url) {
    const std::string seconds = std::to_string(timeout_.count() / 1000 + 1);
    const std::array<const char*, 6> keys = {"connect_timeout", "application_name",
                                             "client_encoding", "dbname", "target_session_attrs"};
    std::array<const char*, 6> values = {seconds.c_str(), "precisiond", "UTF8", url.c_str()};
    // Its own complaint about a malformed URL would repeat the password.
    RETURN_IF_ERROR(KeyOfPostgres(url).status());
    const auto connect = [&] {
      connection_.reset(PQconnectdbParams(keys.data(), values.data(), /*expand_dbname=*/1));
      return PQstatus(get()) == CONNECTION_OK;
    };
    if (!connect()) {
      // A refused login has no SQLSTATE, but a server that answers a ping is not down.
      const std::string_view why = PQerrorMessage(get());
      const auto says = [&](std::string_view words) {
        return why.find(words) != std::string_view::npos;
      };
      if (std::ranges::any_of(
              std::array{"timeout", "too many", "connection slots", "no more connections",
                         "cannot connect", "login has been failing"},
              says) ||
          PQpingParams(keys.data(), values.data(), /*expand_dbname=*/1) != PQPING_OK)
        return Failure();
      // In a failover every server may take the role, and none be the primary that the URL asks
      // for.
      Status outage = Failure();
      values[4] = "any";
      return connect() ? outage : Failure(StatusCode::kFailedPrecondition);
    }
    if (PQsetnonblocking(get(), 1) != 0 || PQenterPipelineMode(get()) != 1) return Failure();
    PQsetNoticeProcessor(
        get(), [](void* /*unused*/, const char* /*notice*/) {}, nullptr);
    // SQL_ASCII keeps any bytes as they are.
    const char* const encoding = PQparameterStatus(get(), "server_encoding");
    if (encoding == nullptr || std::string_view(encoding) == "UTF8" ||
        std::string_view(encoding) == "SQL_ASCII")
      return OkStatus();
    return Error(StatusCode::kFailedPrecondition,
                 "PostgreSQL: the database's encoding is {}; create it with ENCODING 'UTF8'",
                 encoding);
  }

  Dialect dialect() const override { return Dialect::kPostgres; }

  StatusOr<Rows> Query(const std::string& sql, const Values& values) override {
    return Send(sql, values, PQtransactionStatus(get()) == PQTRANS_IDLE);
  }

  Status ExecuteAlone(const std::string& sql) override { return Send(sql, {}, false).status(); }

 private:
  StatusOr<Rows> Send(const std::string& sql, const Values& values, bool with_settings) {
    const Arguments arguments(values);
    const auto count = static_cast<int>(values.size());
    // Sent together, the two are one transaction.
    const std::string limit = std::to_string(timeout_.count());
    const char* const setting = limit.c_str();
    if ((with_settings &&
         PQsendQueryParams(get(), kSettings, 1, nullptr, &setting, nullptr, nullptr, 0) != 1) ||
        PQsendQueryParams(get(), Numbered(sql).c_str(), count, nullptr, arguments.pointers.data(),
                          arguments.sizes.data(), arguments.binary.data(), 0) != 1 ||
        PQpipelineSync(get()) != 1)
      return Failure();
    ASSIGN_OR_RETURN(const Result result, Await());
    Rows rows(PQntuples(result.get()));
    for (int row = 0; row < std::ssize(rows); ++row) {
      for (int column = 0; column < PQnfields(result.get()); ++column) {
        rows[row].values.push_back(Cell(result.get(), row, column));
      }
    }
    return rows;
  }

  PGconn* get() const { return connection_.get(); }

  Status Failure(StatusCode code = StatusCode::kUnavailable) const {
    return Error(code, "PostgreSQL: {}", Trim(Split(PQerrorMessage(get()), '\n')[0]));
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

  // The last result before the pipeline's end.
  StatusOr<Result> Await() {
    const Clock::time_point deadline = Clock::now() + timeout_;
    Result last(nullptr, PQclear);
    while (true) {
      while (PQisBusy(get()) != 0) RETURN_IF_ERROR(AwaitSocket(deadline));
      Result next(PQgetResult(get()), PQclear);
      if (next == nullptr && PQstatus(get()) != CONNECTION_OK) return Failure();
      if (next == nullptr) continue;
      const ExecStatusType status = PQresultStatus(next.get());
      if (status == PGRES_PIPELINE_SYNC) return last;
      if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) {
        const char* const state = PQresultErrorField(next.get(), PG_DIAG_SQLSTATE);
        return Failure(CodeOf(state != nullptr ? state : ""));
      }
      last = std::move(next);
    }
  }

  const std::chrono::milliseconds timeout_;
  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_{nullptr, PQfinish};
};

}  // namespace

StatusOr<std::string> KeyOfPostgres(const std::string& url) {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> parsed(
      PQconninfoParse(url.c_str(), nullptr), PQconninfoFree);
  if (parsed == nullptr) return Invalid("--database is not a well-formed postgresql:// URL");
  std::map<std::string_view, std::string_view> given;
  for (const PQconninfoOption* option = parsed.get(); option->keyword != nullptr; ++option) {
    if (option->val != nullptr) given[option->keyword] = option->val;
  }
  // A database that is not named is the role's namesake.
  return KeyOf({given["host"], given["hostaddr"], given["port"], given["service"],
                given.contains("dbname") ? given["dbname"] : given["user"]});
}

StatusOr<DatabasePtr> OpenPostgres(const std::string& url, std::chrono::milliseconds timeout) {
  auto database = std::make_unique<Postgres>(timeout);
  RETURN_IF_ERROR(database->Open(url));
  return database;
}

}  // namespace precision
