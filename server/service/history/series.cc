#include "server/service/history/series.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "server/core/base/numbers.h"
#include "server/service/history/conditions.h"
#include "server/service/history/drift.h"
#include "server/service/history/points.h"

namespace precision {
namespace {

constexpr uint32_t kMaxPageSize = 250;
constexpr int64_t kAnalysisBatch = 1000;

constexpr const char* kSelectSeries =
    "SELECT key, project, branch, op, device, case_name, output, shape, dtype, standard, revision, "
    "accepted, "
    "drift FROM series";
enum SeriesColumn { kRevision = 10, kAccepted, kDrift };

// For a Series or a Drift.
template <typename Message>
void SetIdentity(const Row& row, Message& out) {
  out.set_series_id(row.Text(0));
  out.set_project(row.Text(1));
  out.set_branch(row.Text(2));
  out.set_op(row.Text(3));
  out.set_device(row.Text(4));
  out.set_case_name(row.Text(5));
  out.set_output(row.Text(6));
  out.set_shape(row.Text(7));
  out.set_dtype(row.Text(8));
  out.set_standard(row.Text(9));
}

Conditions Matching(const Database& database, const v1::SeriesFilter& filter) {
  return Conditions().Subject(filter).Case(database, filter).Equal("key", filter.series_id());
}

std::optional<v1::Drift> DriftOf(const Row& series, const std::vector<BuildPoint>& points,
                                 double min_ratio) {
  double count = 1;
  const std::string& shape = series.Text(7);
  for (const std::string_view extent :
       Split(std::string_view(shape).substr(1, shape.size() - 2), ','))
    count *= static_cast<double>(ParseInteger(Trim(extent)).value_or(1));
  std::optional<v1::Drift> drift = FindDrift(points, series.Integer(kAccepted), min_ratio, count);
  if (!drift) return drift;
  SetIdentity(series, *drift);
  for (v1::Drift& later : *drift->mutable_later_steps()) SetIdentity(series, later);
  return drift;
}

// The lines of PointReader::Read.
StatusOr<std::vector<std::vector<std::string>>> LinesOf(Database& database, const Rows& series) {
  std::vector<std::vector<std::string>> lines;
  if (series.empty()) return lines;
  ASSIGN_OR_RETURN(const Rows standards, database.Query("SELECT DISTINCT standard FROM series"));
  for (const Row& row : series) {
    lines.push_back({row.Text(0)});
    for (const Row& standard : standards) {
      if (standard.Text(0) == row.Text(9)) continue;
      lines.back().push_back(KeyOf({row.Text(1), row.Text(2), row.Text(3), row.Text(4), row.Text(5),
                                    row.Text(6), row.Text(7), row.Text(8), standard.Text(0)}));
    }
  }
  return lines;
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

StatusOr<v1::ListSeriesResponse> ListSeries(Database& database,
                                            const v1::ListSeriesRequest& request) {
  v1::ListSeriesResponse page;
  ASSIGN_OR_RETURN(const Rows rows, SelectPage(database, Matching(database, request.filter()),
                                               "op, device, case_name", request, page));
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
  ASSIGN_OR_RETURN(const auto lines, LinesOf(database, rows));
  Points points;
  RETURN_IF_ERROR(PointReader(database, true).Read(lines, [&](size_t /*at*/, Points read) {
    points = std::move(read);
  }));
  v1::Series series;
  SetIdentity(rows[0], series);
  if (auto drift = DriftOf(rows[0], points, min_ratio))
    *series.mutable_drift() = WithoutEvidence(*std::move(drift));
  RETURN_IF_ERROR(ShowPoints(database, std::move(points), rows[0].Integer(kAccepted), series));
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

StatusOr<v1::ListFlakyResponse> ListFlaky(Database& database, const v1::ListFlakyRequest& request) {
  ASSIGN_OR_RETURN(const int64_t offset, PageOffset(request.page_token()));
  const int64_t size = PageSize(request.page_size(), kMaxPageSize);
  Conditions conditions =
      Matching(database, request.filter()).And("failures > 0 AND failures < runs");
  conditions.values.insert(conditions.values.end(), {size + 1, offset});
  // CROSS JOIN makes SQLite start from the few flaky points.
  ASSIGN_OR_RETURN(
      const Rows rows,
      database.Query(
          "SELECT key, project, branch, op, device, case_name, output, shape, dtype, standard, "
          "(SELECT builds.build FROM builds WHERE builds.key = points.build), runs, failures FROM "
          "points CROSS JOIN series" +
              conditions.sql +
              " AND series.key = points.series ORDER BY updated DESC, key LIMIT ? OFFSET ?",
          conditions.values));
  v1::ListFlakyResponse page;
  if (std::ssize(rows) > size) page.set_next_page_token(std::to_string(offset + size));
  for (const Row& row : std::span(rows).first(std::min<size_t>(rows.size(), size))) {
    v1::Flaky& flaky = *page.add_flaky();
    SetIdentity(row, *flaky.mutable_series());
    flaky.set_build(row.Text(10));
    flaky.set_runs(row.Integer(11));
    flaky.set_failures(row.Integer(12));
  }
  return page;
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
                                        const KeyRange& range, double min_ratio) {
  const Conditions conditions =
      Matching(database, filter)
          .And("key > ? AND key < ? AND revision > analysed", {range.after, range.before});
  ASSIGN_OR_RETURN(const Rows rows,
                   conditions.Select(database, kSelectSeries, "ORDER BY key", kAnalysisBatch));
  std::vector<Analysis> analyses;
  ASSIGN_OR_RETURN(const auto lines, LinesOf(database, rows));
  RETURN_IF_ERROR(PointReader(database).Read(lines, [&](size_t at, const Points& points) {
    const Row& row = rows[at];
    analyses.push_back({row.Text(0), row.Integer(kRevision), DriftOf(row, points, min_ratio)});
  }));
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
            "drift_ratio = excluded.drift_ratio WHERE series.analysed < excluded.analysed "
            "RETURNING key, revision"));
    Values deleted;
    for (const Row& row : saved) {
      if (row.Integer(1) == 0) deleted.emplace_back(row.Text(0));
    }
    return database.QueryIn("DELETE FROM series WHERE key", deleted).status();
  });
}

Status AcceptLevels(Database& database, std::span<const v1::Drift> drifts, int64_t now) {
  return database.Transaction([&]() -> Status {
    for (const v1::Drift& drift : drifts) {
      // A replica of release 1 leaves no evidence, and then the series is only analysed again.
      RETURN_IF_ERROR(database.Execute(
          "UPDATE series SET accepted_before = accepted, accepted_at = ?, accepted = coalesce(?, "
          "accepted), revision = "
          "revision + 1 WHERE key = ?",
          {now, drift.has_evidence() ? Value(drift.evidence().level_start()) : Value(),
           drift.series_id()}));
    }
    return OkStatus();
  });
}

StatusOr<int64_t> UndoLatestAccept(Database& database, const v1::SeriesFilter& filter) {
  Conditions conditions = Matching(database, filter);
  ASSIGN_OR_RETURN(
      const Rows latest,
      database.Query("SELECT max(accepted_at) FROM series" + conditions.sql, conditions.values));
  if (latest[0].Integer(0) == 0) return 0;
  conditions.And("accepted_at = ?", {latest[0].Integer(0)});
  ASSIGN_OR_RETURN(
      const Rows undone,
      database.Query(
          "UPDATE series SET accepted = accepted_before, accepted_at = 0, revision = revision + 1" +
              conditions.sql + " RETURNING key",
          conditions.values));
  return std::ssize(undone);
}

Status AdoptMinRatio(Database& database, double min_ratio) {
  return database.Transaction([&]() -> Status {
    ASSIGN_OR_RETURN(
        const Rows changed,
        database.Query(
            "INSERT INTO settings VALUES ('drift_min_ratio', ?) ON CONFLICT (name) DO UPDATE SET "
            "value = excluded.value WHERE settings.value <> excluded.value RETURNING name",
            {fmt::format("{}", min_ratio)}));
    return changed.empty() ? OkStatus()
                           : database.Execute("UPDATE series SET revision = revision + 1");
  });
}

}  // namespace precision
