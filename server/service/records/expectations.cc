#include "server/service/records/expectations.h"

#include <set>

namespace precision {

Status ExpectFailures(Database& database, const v1::ExpectFailuresRequest& request, bool by_report,
                      int64_t now) {
  constexpr int kMostExpected = 1000;
  if (request.request_ids_size() > kMostExpected)
    return Invalid("there are over {} ids", kMostExpected);
  Values ids;
  for (const std::string& id :
       std::set(request.request_ids().begin(), request.request_ids().end())) {
    if (id.empty()) return Invalid("a request id is empty");
    ids.emplace_back(ColumnText(id));
  }
  if (by_report) {
    ASSIGN_OR_RETURN(
        const Rows own,
        database.QueryIn("SELECT report_id FROM reports WHERE verdict <> 1 AND request_id", ids));
    ids.clear();
    for (const Row& row : own) ids.emplace_back(row.Text(0));
  }
  std::vector<Values> rows;
  for (const Value& id : ids) rows.push_back({id, now});
  return database.InsertMany("INSERT INTO expected", std::move(rows), "ON CONFLICT DO NOTHING")
      .status();
}

}  // namespace precision
