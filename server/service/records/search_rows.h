// What the history keeps of a search beside its report.
//
// `searches` has a short row for each, by its case, from which service/searches works out the
// kernels. Whatever could change those raises the case's revision in `searched_cases`.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "server/service/database/database.h"
#include "server/service/records/record.h"
#include "server/service/records/tallies.h"

namespace precision {

// The key of a case on all its devices. The arguments are ColumnText.
inline std::string SearchedCaseKey(std::string_view project, std::string_view branch,
                                   std::string_view op, std::string_view case_name) {
  return KeyOf({project, branch, op, case_name});
}
// The same on all its branches.
inline std::string SearchedTestKey(std::string_view project, std::string_view op,
                                   std::string_view case_name) {
  return KeyOf({project, op, case_name});
}

// What stands for a finding in the column `findings`, which has a space between two.
inline std::string FindingDigest(const v1::Search::Finding& finding) {
  return KeyOf({finding.key()}).substr(0, 16);
}

// The changes of one transaction to those tables, and to the reports of searches.
class SearchRows {
 public:
  explicit SearchRows(Database& database) : database_(database) {}

  // For a search whose report has just become the row `id`.
  Status Add(const Record& record, int64_t id);

  struct Replaced {
    int64_t id;
    Tallied before;
  };
  // For one that has a report already. Unset if that is of the same revision or a later one.
  StatusOr<std::optional<Replaced>> Replace(const Record& record);

  // After either: whether this is the call that first gave its search an end.
  StatusOr<bool> EndedBy(const Record& record);

  // For one whose report has been deleted.
  Status Remove(const std::string& searched_case, int64_t id);

  // Has the case's kernels worked out again.
  void Touch(const std::string& searched_case) { touched_.try_emplace(searched_case); }
  Status TouchBranch(const std::string& project, const std::string& branch);
  // Call it last, as it locks the cases.
  Status Finish();

 private:
  Status Insert(const Record& record, int64_t id, int64_t created, int64_t ended);
  Status ReplaceReport(const Record& record, int64_t id, int64_t created);

  Database& database_;
  // By the case's key. A case that may be new has its row.
  std::map<std::string, Values> touched_;
};

}  // namespace precision
