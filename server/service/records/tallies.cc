#include "server/service/records/tallies.h"

#include <algorithm>
#include <array>
#include <map>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "server/service/database/upsert.h"

namespace precision {
namespace {

struct Counts {
  const Tallied* first = nullptr;
  int64_t latest = 0;
  std::array<int64_t, 3> verdicts = {};
  bool mixed = false;  // Whether they have several builds.

  void Add(const Tallied& report) {
    if (first == nullptr) first = &report;
    latest = std::max(latest, report.created);
    mixed = mixed || report.build != first->build;
    verdicts.at(report.verdict - v1::VERDICT_PASS) += report.change;
  }
};

struct Table {
  std::string_view name;
  std::string_view key;      // Its columns.
  std::string_view matches;  // A condition on those.
  std::string merge;
};

Status AddRows(Database& database, const Table& table, std::vector<Values> rows, bool may_empty) {
  const std::string returning =
      may_empty ? fmt::format(" RETURNING {}, passes + failures + errors", table.key) : "";
  ASSIGN_OR_RETURN(Rows merged, database.InsertMany(fmt::format("INSERT INTO {}", table.name),
                                                    std::move(rows), table.merge + returning));
  for (Row& row : merged) {
    if (row.Integer(row.values.size() - 1) > 0) continue;
    row.values.pop_back();
    RETURN_IF_ERROR(database.Execute(
        fmt::format("DELETE FROM {} WHERE {}", table.name, table.matches), row.values));
  }
  return OkStatus();
}

// Rows come in the order of their keys, so that replicas take their locks in the same order.
std::vector<Values> TallyRows(std::span<const Tallied> reports) {
  using Text = std::string_view;
  std::map<std::tuple<int64_t, int64_t, Text, Text, Text, Text>, Counts> cells;
  for (const Tallied& r : reports) {
    for (const int64_t span : {kHourMicros, kDayMicros})
      cells[{span, r.created - r.created % span, r.project, r.branch, r.op, r.device}].Add(r);
  }
  std::vector<Values> rows;
  for (const auto& [cell, counts] : cells) {
    const Tallied& r = *counts.first;
    rows.push_back({std::get<0>(cell), std::get<1>(cell),
                    KeyOf({r.project, r.branch, r.op, r.device}), r.project, r.branch, r.op,
                    r.device, counts.verdicts[0], counts.verdicts[1], counts.verdicts[2]});
  }
  return rows;
}

std::vector<Values> RunRows(std::span<const Tallied> reports) {
  std::map<std::array<std::string_view, 3>, Counts> runs;
  for (const Tallied& r : reports) {
    if (!r.run_id.empty()) runs[{r.run_id, r.project, r.branch}].Add(r);
  }
  std::vector<Values> rows;
  for (const auto& [run, counts] : runs) {
    const Tallied& r = *counts.first;
    rows.push_back({KeyOf({r.run_id, r.project, r.branch}), r.run_id, r.project, r.branch, r.build,
                    r.created, counts.latest, counts.verdicts[0], counts.verdicts[1],
                    counts.verdicts[2], int64_t{counts.mixed}});
  }
  return rows;
}

}  // namespace

Tallied Tallied::Come(const Record& record) {
  return {record.created, record.verdict, record.project,
          record.branch,  record.op,      record.device,
          record.run_id,  record.build,   1};
}

Tallied Tallied::Gone(const Row& row) {
  return {row.Integer(0), row.Integer(1), row.Text(2), row.Text(3), row.Text(4),
          row.Text(5),    row.Text(6),    row.Text(7), -1};
}

Status Recount(Database& database, std::span<const Tallied> reports) {
  static const Table kTallies = {
      "tallies", "span, start, key", "span = ? AND start = ? AND key = ?",
      OnConflict("tallies", "span, start, key", {"passes", "failures", "errors"})};
  static const Table kRuns = {
      "runs", "key", "key = ?",
      OnConflict("runs", "key", {"passes", "failures", "errors"}) +
          ", ended = CASE WHEN runs.ended > excluded.ended THEN runs.ended ELSE excluded.ended END"
          ", mixed = CASE WHEN runs.build = excluded.build THEN runs.mixed | excluded.mixed "
          "ELSE 1 END"};
  const bool some_gone = std::ranges::count(reports, -1, &Tallied::change) > 0;
  RETURN_IF_ERROR(AddRows(database, kTallies, TallyRows(reports), some_gone));
  return AddRows(database, kRuns, RunRows(reports), some_gone);
}

}  // namespace precision
