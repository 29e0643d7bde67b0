#include "server/service/records/insertion.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "server/service/database/upsert.h"
#include "server/service/records/log_sum.h"
#include "server/service/records/search_rows.h"
#include "server/service/records/tallies.h"

namespace precision {
namespace {

// Each table's rows are gathered in the order of their keys, and the tables are written in one
// order, so that replicas take their locks in the same order.

struct Stored {
  const Record& record;
  int64_t id;
};

// Gives the ids of the new rows by report id.
StatusOr<std::map<std::string, int64_t>> InsertReports(Database& database,
                                                       std::span<const Record* const> records) {
  std::vector<Values> rows;
  for (const Record* const r : records) {
    rows.push_back({r->report_id, r->created, int64_t{r->verdict}, r->project, r->branch, r->op,
                    r->device, r->case_name, r->build, r->run_id, r->request_id,
                    r->tolerance_used ? Value(*r->tolerance_used) : Value(), r->criteria,
                    int64_t{r->trial}, r->search_id,
                    r->search ? Value(int64_t{r->search->revision()}) : Value()});
  }
  ASSIGN_OR_RETURN(
      const Rows inserted,
      database.InsertMany("INSERT INTO reports (report_id, created, verdict, project, branch, op, "
                          "device, case_name, build, run_id, request_id, tolerance_used, criteria, "
                          "trial, search_id, revision)",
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

// `first` is the first of the build's reports, and `order` the first that any of them states.
Status AddBuild(Database& database, const std::string& key, const Stored& first,
                std::optional<int64_t> order, SearchRows& searches) {
  const Record& r = first.record;
  const std::string scope = KeyOf({r.project, r.branch});
  if (order) {
    ASSIGN_OR_RETURN(const Rows placed,
                     database.Query("INSERT INTO builds VALUES (?, ?, ?, ?, ?, ?, 1) ON CONFLICT "
                                    "(key) DO UPDATE SET scope = "
                                    "excluded.scope, build_order = excluded.build_order, stated = "
                                    "1 WHERE builds.stated = 0 RETURNING first_seen",
                                    {key, r.build, first.id, r.created, scope, *order}));
    if (placed.empty() || placed[0].Integer(0) == r.created) return OkStatus();
    // An earlier build has moved, and so may be another kernel's latest, or be so no longer.
    return searches.TouchBranch(r.project, r.branch);
  }
  return database.Execute(
      "INSERT INTO builds VALUES (?, ?, ?, ?, ?, coalesce((SELECT max(build_order) FROM builds "
      "WHERE scope = ? AND first_seen <= ?), ?), 0) ON CONFLICT DO NOTHING",
      {key, r.build, first.id, r.created, scope, scope, r.created, kNoOrder});
}

Status AddToSeries(Database& database, const std::vector<Stored>& stored, SearchRows& searches) {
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
    RETURN_IF_ERROR(AddBuild(database, key, build.first, build.second, searches));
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

// The writes of one transaction.
class Insertion {
 public:
  explicit Insertion(Database& database) : database_(database) {}

  StatusOr<std::vector<bool>> Run(std::span<const Record* const> records) {
    ASSIGN_OR_RETURN(auto ids, InsertReports(database_, records));
    std::vector<bool> inserted;
    std::vector<const Record*> revisions;
    for (const Record* const record : records) {
      const auto id = ids.extract(record->report_id);
      inserted.push_back(!id.empty());
      if (!id.empty()) RETURN_IF_ERROR(Add(*record, id.mapped()));
      if (id.empty() && record->search) revisions.push_back(record);
    }
    RETURN_IF_ERROR(InsertBodies(database_, stored_));
    std::ranges::stable_sort(revisions, {}, &Record::report_id);
    for (const Record* const record : revisions) RETURN_IF_ERROR(Revise(*record));
    std::vector<bool> fresh;
    for (const Record* const record : records) {
      ASSIGN_OR_RETURN(const bool is_new, IsNew(*record, inserted[fresh.size()]));
      fresh.push_back(is_new);
    }
    RETURN_IF_ERROR(Recount(database_, tallied_));
    RETURN_IF_ERROR(AddToSeries(database_, stored_, searches_));
    RETURN_IF_ERROR(searches_.Finish());
    return fresh;
  }

 private:
  Status Add(const Record& record, int64_t id) {
    stored_.push_back({record, id});
    if (record.trial == kNoTrial) tallied_.push_back(Tallied::Come(record));
    return record.search ? searches_.Add(record, id) : OkStatus();
  }

  Status Revise(const Record& record) {
    ASSIGN_OR_RETURN(const auto replaced, searches_.Replace(record));
    if (!replaced) return OkStatus();
    stored_.push_back({record, replaced->id});
    tallied_.emplace_back(Tallied::Come(record)).created = replaced->before.created;
    tallied_.push_back(replaced->before);
    return OkStatus();
  }

  StatusOr<bool> IsNew(const Record& record, bool inserted) {
    if (record.search) return searches_.EndedBy(record);
    if (inserted) return true;
    ASSIGN_OR_RETURN(const Rows own,
                     database_.Query("SELECT id FROM reports WHERE report_id = ? AND created = ?",
                                     {record.report_id, record.created}));
    return !own.empty();
  }

  Database& database_;
  SearchRows searches_{database_};
  std::vector<Stored> stored_;
  std::vector<Tallied> tallied_;
};

}  // namespace

StatusOr<std::vector<bool>> InsertRecords(Database& database,
                                          std::span<const Record* const> records) {
  std::vector<bool> fresh;
  RETURN_IF_ERROR(database.Transaction([&]() -> Status {
    ASSIGN_OR_RETURN(fresh, Insertion(database).Run(records));
    return OkStatus();
  }));
  return fresh;
}

}  // namespace precision
