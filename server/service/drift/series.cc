#include "server/service/drift/series.h"

#include <algorithm>
#include <map>
#include <utility>

#include "server/core/base/numbers.h"
#include "server/service/drift/acceptances.h"
#include "server/service/drift/lineage.h"

namespace precision {
namespace {

constexpr uint32_t kMaxPageSize = 250;
constexpr int64_t kAnalysisBatch = 1000;

constexpr const char* kSelectSeries =
    "SELECT key, project, branch, op, device, case_name, output, shape, dtype, standard, revision, "
    "accepted, "
    "drift FROM series";
enum SeriesColumn { kRevision = 10, kAccepted, kDrift };

std::optional<v1::Drift> DriftOf(const Row& series, const Lineage& lineage, double min_ratio) {
  if (lineage.superseded) return std::nullopt;
  double count = 1;
  const std::string& shape = series.Text(7);
  for (const std::string_view extent :
       Split(std::string_view(shape).substr(1, shape.size() - 2), ','))
    count *= static_cast<double>(ParseInteger(Trim(extent)).value_or(1));
  std::optional<v1::Drift> drift = FindDrift(lineage.points, lineage.accepted, min_ratio, count);
  if (!drift) return drift;
  SetIdentity(series, *drift);
  for (v1::Drift& later : *drift->mutable_later_steps()) SetIdentity(series, later);
  return drift;
}

std::string KeyUnder(std::string_view standard, const Row& row) {
  return KeyOf({row.Text(1), row.Text(2), row.Text(3), row.Text(4), row.Text(5), row.Text(6),
                row.Text(7), row.Text(8), standard});
}

// Calls `take` for each of the series, and for those of their outputs under other standards.
Status ForEachLineage(Database& database, const Rows& series, bool whole,
                      absl::FunctionRef<void(const Row&, Lineage)> take) {
  if (series.empty()) return OkStatus();
  ASSIGN_OR_RETURN(const Rows standards, database.Query("SELECT DISTINCT standard FROM series"));
  Values wanted;
  for (const Row& row : series) {
    for (const Row& standard : standards) {
      if (standard.Text(0) != row.Text(9)) wanted.emplace_back(KeyUnder(standard.Text(0), row));
    }
  }
  ASSIGN_OR_RETURN(const Rows others,
                   database.QueryIn(kSelectSeries + std::string(" WHERE key"), wanted));
  std::map<std::string, std::map<std::string_view, const Row*>> by_output;
  for (const Rows* const rows : {&series, &others}) {
    for (const Row& row : *rows) by_output[KeyUnder("", row)].try_emplace(row.Text(0), &row);
  }
  std::vector<std::vector<const Row*>> families;
  std::vector<std::vector<std::string>> lines;
  for (const auto& [output, members] : by_output) {
    families.emplace_back();
    lines.emplace_back();
    for (const auto& [key, row] : members) {
      families.back().push_back(row);
      lines.back().emplace_back(key);
    }
  }
  return PointReader(database, whole).Read(lines, [&](size_t at, std::vector<Points> points) {
    std::vector<OwnSeries> family;
    for (const Row* const row : families[at])
      family.push_back({row->Text(0), row->Integer(kAccepted), std::move(points[family.size()])});
    for (size_t i = 0; i < family.size(); ++i) take(*families[at][i], LineageOf(family, i));
  });
}

v1::Drift WithoutEvidence(v1::Drift drift) {
  drift.clear_evidence();
  for (v1::Drift& later : *drift.mutable_later_steps()) later.clear_evidence();
  return drift;
}

std::vector<v1::Drift> StepsOf(v1::Drift drift) {
  std::vector<v1::Drift> steps(drift.later_steps().begin(), drift.later_steps().end());
  drift.clear_later_steps();
  steps.insert(steps.begin(), std::move(drift));
  return steps;
}

// Reads one page, whose token is its offset, and sets the token of the next.
template <typename Request, typename Response>
StatusOr<Rows> SelectPage(Database& database, Conditions conditions, const char* order,
                          const Request& request, Response& response) {
  ASSIGN_OR_RETURN(const int64_t offset, PageOffset(request.page_token()));
  const int64_t size = PageSize(request.page_size(), kMaxPageSize);
  conditions.values.insert(conditions.values.end(), {size + 1, offset});
  ASSIGN_OR_RETURN(Rows rows, database.Query(fmt::format("{}{} ORDER BY {}, key LIMIT ? OFFSET ?",
                                                         kSelectSeries, conditions.sql, order),
                                             conditions.values));
  if (std::ssize(rows) > size) {
    rows.pop_back();
    response.set_next_page_token(std::to_string(offset + size));
  }
  return rows;
}

StatusOr<v1::Drift> ParseDrift(const Row& row) {
  v1::Drift drift;
  if (!drift.ParseFromString(row.Text(kDrift)))
    return absl::DataLossError("a stored drift is damaged");
  return drift;
}

}  // namespace

Conditions Matching(const Database& database, const v1::SeriesFilter& filter) {
  return Conditions().Subject(filter).Case(database, filter).Equal("key", filter.series_id());
}

StatusOr<v1::ListSeriesResponse> ListSeries(Database& database,
                                            const v1::ListSeriesRequest& request) {
  v1::ListSeriesResponse page;
  ASSIGN_OR_RETURN(
      const Rows rows,
      SelectPage(database, Matching(database, request.filter()),
                 "op, device, case_name, project, branch, place, output", request, page));
  for (const Row& row : rows) {
    v1::Series& series = *page.add_series();
    SetIdentity(row, series);
    if (row.Text(kDrift).empty()) continue;
    ASSIGN_OR_RETURN(v1::Drift drift, ParseDrift(row));
    *series.mutable_drift() = WithoutEvidence(std::move(drift));
  }
  return page;
}

StatusOr<v1::Series> GetSeries(Database& database, const v1::GetSeriesRequest& request,
                               double min_ratio) {
  ASSIGN_OR_RETURN(const Rows rows, database.Query(kSelectSeries + std::string(" WHERE key = ?"),
                                                   {ColumnText(request.series_id())}));
  if (rows.empty())
    return Error(StatusCode::kNotFound, "no series has the id \"{}\"", request.series_id());
  Lineage lineage;
  RETURN_IF_ERROR(ForEachLineage(database, rows, true, [&](const Row& row, Lineage read) {
    if (row.Text(0) == rows[0].Text(0)) lineage = std::move(read);
  }));
  v1::Series series;
  SetIdentity(rows[0], series);
  if (auto drift = DriftOf(rows[0], lineage, min_ratio))
    *series.mutable_drift() = WithoutEvidence(*std::move(drift));
  RETURN_IF_ERROR(MarkAcceptances(database, {series.series_id(), lineage.accepted_in},
                                  lineage.accepted, lineage.points));
  RETURN_IF_ERROR(ShowPoints(database, std::move(lineage.points), series));
  return series;
}

StatusOr<v1::ListDriftsResponse> ListDrifts(Database& database,
                                            const v1::ListDriftsRequest& request) {
  v1::ListDriftsResponse page;
  ASSIGN_OR_RETURN(
      const Rows rows,
      SelectPage(database, Matching(database, request.filter()).And("drift_ratio IS NOT NULL"),
                 "drift_ratio DESC", request, page));
  for (const Row& row : rows) {
    ASSIGN_OR_RETURN(v1::Drift drift, ParseDrift(row));
    for (v1::Drift& step : StepsOf(WithoutEvidence(std::move(drift))))
      *page.add_drifts() = std::move(step);
  }
  return page;
}

StatusOr<std::vector<v1::Drift>> OpenDrifts(Database& database, const v1::SeriesFilter& filter) {
  ASSIGN_OR_RETURN(const Rows rows, Matching(database, filter)
                                        .And("drift_ratio IS NOT NULL")
                                        .Select(database, kSelectSeries,
                                                "ORDER BY drift_ratio DESC, key", INT64_MAX));
  std::vector<v1::Drift> drifts;
  for (const Row& row : rows) {
    ASSIGN_OR_RETURN(v1::Drift drift, ParseDrift(row));
    std::ranges::move(StepsOf(std::move(drift)), std::back_inserter(drifts));
  }
  return drifts;
}

StatusOr<std::vector<DriftCount>> CountDrifts(Database& database) {
  ASSIGN_OR_RETURN(const Rows rows,
                   database.Query("SELECT project, op, device, count(*) FROM series "
                                  "WHERE drift_ratio IS NOT NULL GROUP BY project, op, device"));
  std::vector<DriftCount> counts;
  for (const Row& row : rows)
    counts.push_back({row.Text(0), row.Text(1), row.Text(2), row.Integer(3)});
  return counts;
}

StatusOr<std::vector<Analysis>> Analyse(Database& database, const v1::SeriesFilter& filter,
                                        KeyRange& range, double min_ratio) {
  const Conditions conditions =
      Matching(database, filter)
          .And("key > ? AND key < ? AND revision > analysed", {range.after, range.before});
  ASSIGN_OR_RETURN(const Rows rows,
                   conditions.Select(database, kSelectSeries, "ORDER BY key", kAnalysisBatch));
  std::vector<Analysis> analyses;
  RETURN_IF_ERROR(
      ForEachLineage(database, rows, false, [&](const Row& row, const Lineage& lineage) {
        analyses.push_back({row.Text(0), row.Integer(kRevision), DriftOf(row, lineage, min_ratio)});
      }));
  std::ranges::sort(analyses, {}, &Analysis::series);
  if (!rows.empty()) range.after = rows.back().Text(0);
  return analyses;
}

Status SaveAnalyses(Database& database, const std::vector<Analysis>& analyses) {
  // As rows of an INSERT, they go many to a statement. Retention has deleted any that is new.
  std::vector<Values> rows;
  rows.reserve(analyses.size());
  for (const auto& [series, revision, drift] : analyses) {
    rows.push_back({series, "", "", "", "", "", "", "", "", "", int64_t{0}, revision,
                    drift ? Value(Blob{drift->SerializeAsString()}) : Value(),
                    drift ? Value(drift->ratio()) : Value()});
  }
  return database.Transaction([&]() -> Status {
    ASSIGN_OR_RETURN(
        const Rows saved,
        database.InsertMany(
            "INSERT INTO series (key, project, branch, op, device, case_name, output, shape, "
            "dtype, "
            "standard, revision, analysed, drift, drift_ratio)",
            std::move(rows),
            "ON CONFLICT (key) DO UPDATE SET analysed = excluded.analysed, drift = excluded.drift, "
            "drift_ratio = excluded.drift_ratio WHERE series.analysed <= excluded.analysed "
            "RETURNING key, revision"));
    Values deleted;
    for (const Row& row : saved) {
      if (row.Integer(1) == 0) deleted.emplace_back(row.Text(0));
    }
    return database.QueryIn("DELETE FROM series WHERE key", deleted).status();
  });
}

Status Reanalyse(Database& database, const std::string& condition) {
  constexpr int64_t kSeriesAStep = 2000;
  // Waiting for a row could deadlock, and whoever holds one is raising its revision already.
  const char* const lock =
      database.dialect() == Database::Dialect::kPostgres ? " FOR UPDATE SKIP LOCKED" : "";
  for (std::string after;;) {
    ASSIGN_OR_RETURN(
        const Rows last,
        database.Query("SELECT max(key) FROM (SELECT key FROM series WHERE key > ? AND " +
                           condition + " ORDER BY key LIMIT ?) AS step",
                       {after, kSeriesAStep}));
    if (last[0].Text(0).empty()) return OkStatus();
    RETURN_IF_ERROR(database.Execute(
        fmt::format(
            "UPDATE series SET revision = revision + 1 WHERE key IN (SELECT key FROM series "
            "WHERE key > ? AND key <= ? AND {}{})",
            condition, lock),
        {after, last[0].Text(0)}));
    after = last[0].Text(0);
  }
}

Status AdoptMinRatio(Database& database, double min_ratio) {
  const std::string value = fmt::format("{}", min_ratio);
  ASSIGN_OR_RETURN(const Rows known,
                   database.Query("SELECT value FROM settings WHERE name = 'drift_min_ratio'"));
  if (!known.empty() && known[0].Text(0) == value) return OkStatus();
  RETURN_IF_ERROR(Reanalyse(database, "1 = 1"));
  return database.Execute(
      "INSERT INTO settings VALUES ('drift_min_ratio', ?) ON CONFLICT (name) DO UPDATE SET value = "
      "excluded.value",
      {value});
}

}  // namespace precision
