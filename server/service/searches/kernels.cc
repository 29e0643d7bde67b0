#include "server/service/searches/kernels.h"

#include <algorithm>
#include <map>
#include <utility>

#include "server/service/database/conditions.h"

namespace precision {
namespace {

constexpr uint32_t kMaxPageSize = 250;
constexpr int64_t kMaxPageBytes = 3 << 20;
constexpr int64_t kCasesAtOnce = 50;
constexpr size_t kBytesAtOnce = 4 << 20;
constexpr const char* kOrder = "ORDER BY state, op, case_name, device, project, branch";

Conditions KernelsMatching(const Database& database, const v1::SeriesFilter& filter) {
  Conditions conditions = Conditions().Subject(filter).Case(database, filter);
  if (filter.series_id().empty()) return conditions;
  return conditions.And(
      "(project, branch, op, device, case_name) IN (SELECT project, branch, op, device, case_name "
      "FROM series WHERE key = ?)",
      {ColumnText(filter.series_id())});
}

Status CountStates(Database& database, const Conditions& matching, v1::ListKernelsResponse& page) {
  ASSIGN_OR_RETURN(const Rows rows, matching.Select(database, "SELECT state, count(*) FROM kernels",
                                                    "GROUP BY state", INT64_MAX));
  std::map<int64_t, int64_t> counts;
  for (const Row& row : rows) counts[row.Integer(0)] = row.Integer(1);
  page.set_failing_count(counts[v1::Kernel::STATE_FAILING]);
  page.set_inconclusive_count(counts[v1::Kernel::STATE_INCONCLUSIVE]);
  page.set_passed_count(counts[v1::Kernel::STATE_PASSED]);
  return OkStatus();
}

Values RowOf(const std::string& searched_case, const CaseKernel& one) {
  const v1::Kernel& kernel = one.kernel;
  const v1::Subject& of = kernel.report().subject();
  const auto is = [&](v1::Search::Outcome outcome) {
    return int64_t{kernel.search().outcome() == outcome && !kernel.report().expected()};
  };
  return {KeyOf({searched_case, of.device()}),
          searched_case,
          of.project(),
          of.branch(),
          of.op(),
          of.device(),
          of.case_name(),
          int64_t{kernel.state()},
          one.open_count,
          one.known_count,
          is(v1::Search::OUTCOME_UNFINISHED),
          is(v1::Search::OUTCOME_ABORTED),
          Blob{kernel.SerializeAsString()}};
}

Status SaveCase(Database& database, const CaseAnalysis& analysis) {
  // Another replica may have saved a later revision, or have deleted the case.
  ASSIGN_OR_RETURN(
      const Rows claimed,
      database.Query("UPDATE searched_cases SET analysed = ? WHERE key = ? AND analysed < ? AND "
                     "revision >= ? RETURNING revision",
                     {analysis.revision, analysis.key, analysis.revision, analysis.revision}));
  if (claimed.empty()) return OkStatus();
  RETURN_IF_ERROR(database.Execute("DELETE FROM kernels WHERE searched_case = ?", {analysis.key}));
  if (analysis.kernels.empty() && claimed[0].Integer(0) == analysis.revision)
    return database.Execute("DELETE FROM searched_cases WHERE key = ?", {analysis.key});
  std::vector<Values> rows;
  rows.reserve(analysis.kernels.size());
  for (const CaseKernel& one : analysis.kernels) rows.push_back(RowOf(analysis.key, one));
  return database.InsertMany("INSERT INTO kernels", std::move(rows)).status();
}

}  // namespace

StatusOr<v1::ListKernelsResponse> ListKernels(Database& database,
                                              const v1::ListKernelsRequest& request) {
  ASSIGN_OR_RETURN(const int64_t offset, PageOffset(request.page_token()));
  const int64_t size = PageSize(request.page_size(), kMaxPageSize);
  v1::ListKernelsResponse page;
  Conditions conditions = KernelsMatching(database, request.filter());
  RETURN_IF_ERROR(CountStates(database, conditions, page));
  for (int state = v1::Kernel::State_MIN; state <= v1::Kernel::State_MAX; ++state) {
    if (!request.states().empty() && std::ranges::count(request.states(), state) == 0)
      conditions.And(fmt::format("state <> {}", state));
  }
  conditions.values.insert(conditions.values.end(), {size + 1, offset});
  ASSIGN_OR_RETURN(
      const Rows rows,
      database.Query(fmt::format("SELECT key, length(kernel) FROM kernels{} {} LIMIT ? OFFSET ?",
                                 conditions.sql, kOrder),
                     conditions.values));
  Values keys;
  int64_t bytes = 0;
  for (const Row& row : rows) {
    bytes += row.Integer(1);
    if (std::ssize(keys) == size || (bytes > kMaxPageBytes && !keys.empty())) {
      page.set_next_page_token(std::to_string(offset + std::ssize(keys)));
      break;
    }
    keys.emplace_back(row.Text(0));
  }
  ASSIGN_OR_RETURN(const Rows kept,
                   database.QueryIn("SELECT kernel FROM kernels WHERE key", keys, kOrder));
  for (const Row& row : kept) {
    if (!page.add_kernels()->ParseFromString(row.Text(0)))
      return absl::DataLossError("a stored kernel is damaged");
  }
  return page;
}

StatusOr<std::vector<FindingCount>> CountFindings(Database& database) {
  ASSIGN_OR_RETURN(
      const Rows rows,
      database.Query("SELECT project, branch, op, device, sum(open_count), sum(known_count), "
                     "sum(unfinished), sum(aborted) FROM kernels WHERE open_count + known_count + "
                     "unfinished + aborted > 0 GROUP BY project, branch, op, device"));
  std::vector<FindingCount> counts;
  for (const Row& row : rows) {
    counts.push_back({row.Text(0), row.Text(1), row.Text(2), row.Text(3), row.Integer(4),
                      row.Integer(5), row.Integer(6), row.Integer(7)});
  }
  return counts;
}

StatusOr<std::vector<CaseAnalysis>> AnalyseCases(Database& database, const v1::SeriesFilter& filter,
                                                 const std::string& after) {
  const Conditions changed = Conditions()
                                 .And("key > ? AND revision > analysed", {after})
                                 .Equal("project", filter.project())
                                 .Equal("branch", filter.branch())
                                 .Equal("op", filter.op())
                                 .Case(database, filter);
  ASSIGN_OR_RETURN(const Rows rows,
                   changed.Select(database, "SELECT key, revision FROM searched_cases",
                                  "ORDER BY key", kCasesAtOnce));
  std::vector<CaseAnalysis> analyses;
  size_t bytes = 0;
  for (const Row& row : rows) {
    if (bytes > kBytesAtOnce) break;
    ASSIGN_OR_RETURN(std::vector<CaseKernel> kernels, KernelsOfCase(database, row.Text(0)));
    for (const CaseKernel& one : kernels) bytes += one.kernel.ByteSizeLong();
    analyses.push_back({row.Text(0), row.Integer(1), std::move(kernels)});
  }
  return analyses;
}

Status SaveKernels(Database& database, const std::vector<CaseAnalysis>& analyses) {
  return database.Transaction([&]() -> Status {
    for (const CaseAnalysis& analysis : analyses) RETURN_IF_ERROR(SaveCase(database, analysis));
    return OkStatus();
  });
}

}  // namespace precision
