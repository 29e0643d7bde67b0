#include "server/service/records/insertion.h"

#include <array>
#include <map>
#include <optional>
#include <string_view>
#include <utility>

#include "server/service/records/log_sum.h"

namespace precision {
namespace {

// Each table's rows are gathered in the order of their keys, and the tables are written in one
// order, so that replicas take their locks in the same order.

struct Stored {
  const Record& record;
  int64_t id;
};

struct Counts {
  const Record* first = nullptr;
  const Record* last = nullptr;
  std::array<int64_t, 3> verdicts = {};
  bool mixed = false;  // Whether they have several builds.

  void Add(const Record& record) {
    if (first == nullptr) first = &record;
    last = &record;
    mixed = mixed || record.build != first->build;
    ++verdicts.at(record.verdict - v1::VERDICT_PASS);
  }
};

// The end of an INSERT that adds to a row that is already there.
std::string OnConflict(std::string_view table, std::string_view key,
                       std::initializer_list<std::string_view> added,
                       std::initializer_list<std::string_view> replaced = {}) {
  std::string sql = fmt::format("ON CONFLICT ({}) DO UPDATE SET ", key);
  for (const auto column : added)
    sql += fmt::format("{1} = {0}.{1} + excluded.{1},", table, column);
  for (const auto column : replaced) sql += fmt::format("{0} = excluded.{0},", column);
  sql.pop_back();
  return sql;
}

// Gives the ids of the new rows by report id.
StatusOr<std::map<std::string, int64_t>> InsertReports(Database& database,
                                                       std::span<const Record* const> records) {
  std::vector<Values> rows;
  for (const Record* const r : records) {
    rows.push_back({r->report_id, r->created, int64_t{r->verdict}, r->project, r->branch, r->op,
                    r->device, r->case_name, r->build, r->run_id, r->request_id,
                    r->tolerance_used ? Value(*r->tolerance_used) : Value(), r->criteria});
  }
  ASSIGN_OR_RETURN(
      const Rows inserted,
      database.InsertMany("INSERT INTO reports (report_id, created, verdict, project, branch, op, "
                          "device, case_name, build, run_id, request_id, tolerance_used, criteria)",
                          std::move(rows),
                          "ON CONFLICT (report_id) DO NOTHING RETURNING report_id, id"));
  std::map<std::string, int64_t> ids;
  for (const Row& row : inserted) ids[row.Text(0)] = row.Integer(1);
  return ids;
}

Status InsertBodies(Database& database, const std::vector<Stored>& stored) {
  std::vector<Values> rows;
  rows.reserve(stored.size());
  for (const auto& [record, id] : stored) {
    rows.push_back({id, record.message, std::ssize(record.body), Blob{record.body},
                    record.outline.empty() ? Value() : Blob{record.outline}});
  }
  return database.InsertMany("INSERT INTO bodies", std::move(rows)).status();
}

Status AddToTallies(Database& database, const std::vector<Stored>& stored) {
  using Text = std::string_view;
  std::map<std::tuple<int64_t, int64_t, Text, Text, Text, Text>, Counts> cells;
  for (const auto& [r, id] : stored) {
    for (const int64_t span : {kHourMicros, kDayMicros}) {
      cells[{span, r.created - r.created % span, r.project, r.branch, r.op, r.device}].Add(r);
    }
  }
  std::vector<Values> rows;
  for (const auto& [cell, counts] : cells) {
    const Record& r = *counts.first;
    rows.push_back({std::get<0>(cell), std::get<1>(cell),
                    KeyOf({r.project, r.branch, r.op, r.device}), r.project, r.branch, r.op,
                    r.device, counts.verdicts[0], counts.verdicts[1], counts.verdicts[2]});
  }
  static const std::string kTail =
      OnConflict("tallies", "span, start, key", {"passes", "failures", "errors"});
  return database.InsertMany("INSERT INTO tallies", std::move(rows), kTail).status();
}

Status AddToRuns(Database& database, const std::vector<Stored>& stored) {
  std::map<std::array<std::string_view, 3>, Counts> runs;
  for (const auto& [r, id] : stored) {
    if (!r.run_id.empty()) runs[{r.run_id, r.project, r.branch}].Add(r);
  }
  std::vector<Values> rows;
  for (const auto& [run, counts] : runs) {
    const Record& r = *counts.first;
    rows.push_back({KeyOf({r.run_id, r.project, r.branch}), r.run_id, r.project, r.branch, r.build,
                    r.created, counts.last->created, counts.verdicts[0], counts.verdicts[1],
                    counts.verdicts[2], int64_t{counts.mixed}});
  }
  static const std::string kTail =
      OnConflict("runs", "key", {"passes", "failures", "errors"}, {"ended"}) +
      ", mixed = CASE WHEN runs.build = excluded.build THEN runs.mixed | excluded.mixed ELSE 1 END";
  return database.InsertMany("INSERT INTO runs", std::move(rows), kTail).status();
}

template <typename Key>
std::vector<Values> RowsOf(std::map<Key, Values>& by_key) {
  std::vector<Values> rows;
  rows.reserve(by_key.size());
  for (auto& [key, row] : by_key) rows.push_back(std::move(row));
  return rows;
}

// `first` is the first of the build's reports, and `order` the first that any of them states.
Status AddBuild(Database& database, const std::string& key, const Stored& first,
                std::optional<int64_t> order) {
  const Record& r = first.record;
  const std::string scope = KeyOf({r.project, r.branch});
  if (order) {
    return database.Execute(
        "INSERT INTO builds VALUES (?, ?, ?, ?, ?, ?, 1) ON CONFLICT (key) DO UPDATE SET scope = "
        "excluded.scope, build_order = excluded.build_order, stated = 1 WHERE builds.stated = 0",
        {key, r.build, first.id, r.created, scope, *order});
  }
  return database.Execute(
      "INSERT INTO builds VALUES (?, ?, ?, ?, ?, coalesce((SELECT max(build_order) FROM builds "
      "WHERE scope = ? AND first_seen <= ?), ?), 0) ON CONFLICT DO NOTHING",
      {key, r.build, first.id, r.created, scope, scope, r.created, kNoOrder});
}

Status AddToSeries(Database& database, const std::vector<Stored>& stored) {
  struct Point {
    const Record* latest = nullptr;
    int64_t runs = 0;
    int64_t failures = 0;
    int64_t rounded = 0;
    double hidden = 0;
    LogSum used;
    LogSum rmse;
    LogSum largest;
  };
  std::map<std::string, std::pair<Stored, std::optional<int64_t>>> builds;
  std::map<std::string, Values> series;
  std::map<std::array<std::string, 3>, Point> points;
  for (const auto& [r, id] : stored) {
    if (r.build.empty()) continue;
    const std::string build = KeyOf({r.project, r.branch, r.build});
    auto& order = builds.try_emplace(build, Stored{r, id}, std::nullopt).first->second.second;
    if (!order) order = r.build_order;
    for (const Record::Measurement& m : r.measurements) {
      const std::string& key = m.series;
      series.try_emplace(
          key, Values{key, r.project, r.branch, r.op, r.device, r.case_name, m.output, m.shape,
                      m.dtype, m.standard, &m - r.measurements.data()});
      Point& point = points[{key, build, m.criteria}];
      point.latest = &r;
      ++point.runs;
      point.failures += m.failed ? 1 : 0;
      point.rounded += m.rounded ? 1 : 0;
      point.hidden = m.hidden;
      point.used.Add(m.tolerance_used);
      point.rmse.Add(m.rmse);
      point.largest.Add(m.max_abs_error);
    }
  }
  for (const auto& [key, build] : builds)
    RETURN_IF_ERROR(AddBuild(database, key, build.first, build.second));
  RETURN_IF_ERROR(
      database
          .InsertMany("INSERT INTO series (key, project, branch, op, device, case_name, output, "
                      "shape, dtype, standard, place)",
                      RowsOf(series),
                      "ON CONFLICT (key) DO UPDATE SET revision = series.revision + 1, place = "
                      "excluded.place")
          .status());
  std::vector<Values> rows;
  rows.reserve(points.size());
  for (const auto& [key, p] : points) {
    rows.push_back({key[0], key[1], key[2], p.runs, p.failures, p.used.count, p.used.zeros,
                    p.used.logs, p.rmse.count, p.rmse.zeros, p.rmse.logs, p.latest->created,
                    p.latest->report_id, p.largest.count, p.largest.zeros, p.largest.logs,
                    p.rounded, p.hidden});
  }
  static const std::string kTail =
      OnConflict("points", "series, build, criteria",
                 {"runs", "failures", "used_count", "used_zeros", "used_logs", "rmse_count",
                  "rmse_zeros", "rmse_logs", "max_count", "max_zeros", "max_logs", "rounded"},
                 {"updated", "report_id", "hidden"});
  return database.InsertMany("INSERT INTO points", std::move(rows), kTail).status();
}

}  // namespace

StatusOr<std::vector<bool>> InsertRecords(Database& database,
                                          std::span<const Record* const> records) {
  std::vector<bool> fresh;
  RETURN_IF_ERROR(database.Transaction([&]() -> Status {
    ASSIGN_OR_RETURN(auto ids, InsertReports(database, records));
    std::vector<Stored> stored;
    for (const Record* const record : records) {
      const auto id = ids.extract(record->report_id);
      if (!id.empty()) {
        fresh.push_back(true);
        stored.push_back({*record, id.mapped()});
        continue;
      }
      ASSIGN_OR_RETURN(const Rows own,
                       database.Query("SELECT id FROM reports WHERE report_id = ? AND created = ?",
                                      {record->report_id, record->created}));
      fresh.push_back(!own.empty());
    }
    for (const auto step : {InsertBodies, AddToTallies, AddToRuns, AddToSeries}) {
      RETURN_IF_ERROR(step(database, stored));
    }
    return OkStatus();
  }));
  return fresh;
}

Status Uncount(Database& database, const std::vector<Deleted>& reports) {
  using Verdicts = std::array<int64_t, 3>;
  std::map<std::tuple<int64_t, int64_t, std::string>, Verdicts> tallies;
  std::map<std::string, Verdicts> runs;
  for (const Deleted& r : reports) {
    for (const int64_t span : {kHourMicros, kDayMicros}) {
      ++tallies[{span, r.created - r.created % span, KeyOf({r.project, r.branch, r.op, r.device})}]
            .at(r.verdict - v1::VERDICT_PASS);
    }
    if (!r.run_id.empty())
      ++runs[KeyOf({r.run_id, r.project, r.branch})].at(r.verdict - v1::VERDICT_PASS);
  }
  const auto subtract = [&](std::string_view table, std::string_view where, const Verdicts& counts,
                            const Values& key) -> Status {
    Values values = {counts[0], counts[1], counts[2]};
    values.insert(values.end(), key.begin(), key.end());
    ASSIGN_OR_RETURN(
        const Rows left,
        database.Query(
            fmt::format(
                "UPDATE {} SET passes = passes - ?, failures = failures - ?, errors = errors - ? "
                "WHERE {} RETURNING passes + failures + errors",
                table, where),
            values));
    if (left.empty() || left[0].Integer(0) > 0) return OkStatus();
    return database.Execute(fmt::format("DELETE FROM {} WHERE {}", table, where), key);
  };
  for (const auto& [cell, counts] : tallies) {
    RETURN_IF_ERROR(subtract("tallies", "span = ? AND start = ? AND key = ?", counts,
                             {std::get<0>(cell), std::get<1>(cell), std::get<2>(cell)}));
  }
  for (const auto& [key, counts] : runs)
    RETURN_IF_ERROR(subtract("runs", "key = ?", counts, {key}));
  return OkStatus();
}

}  // namespace precision
