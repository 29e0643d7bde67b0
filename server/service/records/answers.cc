#include "server/service/records/answers.h"

#include "server/service/records/record.h"

namespace precision {

StatusOr<bool> FindAnswer(Database& database, const std::string& key,
                          google::protobuf::MessageLite& answer) {
  ASSIGN_OR_RETURN(const Rows rows,
                   database.Query("SELECT answer FROM answers WHERE key = ?", {key}));
  if (!rows.empty() && !answer.ParseFromString(rows[0].Text(0)))
    return absl::DataLossError("a stored answer is damaged");
  return !rows.empty();
}

Status AnswerOnce(Database& database, const std::string& key, int64_t now,
                  google::protobuf::MessageLite& answer, absl::FunctionRef<Status()> work) {
  RETURN_IF_ERROR(
      database.Execute("DELETE FROM answers WHERE created < ?", {now - 7 * kDayMicros}));
  Status refusal;
  RETURN_IF_ERROR(database.Transaction([&]() -> Status {
    // A replica that has the same call waits here, until this one commits.
    ASSIGN_OR_RETURN(
        const Rows claimed,
        database.Query("INSERT INTO answers VALUES (?, ?, ?) ON CONFLICT DO NOTHING RETURNING key",
                       {key, now, Blob()}));
    if (claimed.empty()) return FindAnswer(database, key, answer).status();
    refusal = work();
    if (IsBadInput(refusal)) return database.Execute("DELETE FROM answers WHERE key = ?", {key});
    RETURN_IF_ERROR(refusal);
    return database.Execute("UPDATE answers SET answer = ? WHERE key = ?",
                            {Blob{answer.SerializeAsString()}, key});
  }));
  return refusal;
}

}  // namespace precision
