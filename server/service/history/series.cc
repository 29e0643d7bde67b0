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

namespace precision {
namespace {

constexpr int64_t kMaxPoints = 2000;
constexpr uint32_t kMaxPageSize = 250;
constexpr int64_t kAnalysisBatch = 100;
constexpr size_t kAcceptedBuilds = 3;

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

Conditions Matching(const v1::SeriesFilter& filter) {
  return Conditions()
      .Subject(filter)
      .Equal("case_name", filter.case_name())
      .Equal("key", filter.series_id());
}

struct Point {
  v1::Series::Point shown;
  int64_t position = 0;
  std::string criteria;
};

// From a count, a count of zeros and a sum of logarithms.
std::optional<double> GeometricMean(const Row& row, size_t first) {
  const int64_t count = row.Integer(first);
  const int64_t zeros = row.Integer(first + 1);
  if (count == 0) return std::nullopt;
  if (2 * zeros > count) return 0;
  return std::exp(row.Real(first + 2).value_or(0) / static_cast<double>(count - zeros));
}

// Oldest first. Where a build ran under several criteria, the latest stand for it.
StatusOr<std::vector<Point>> ReadPoints(Database& database, const std::string& series) {
  ASSIGN_OR_RETURN(const Rows rows,
                   database.Query("SELECT position, builds.build, first_seen, criteria, runs, "
                                  "failures, report_id, used_count, used_zeros, "
                                  "used_logs, rmse_count, rmse_zeros, rmse_logs FROM points JOIN "
                                  "builds ON builds.key = points.build "
                                  "WHERE series = ? ORDER BY position DESC, updated DESC LIMIT ?",
                                  {series, kMaxPoints}));
  std::vector<Point> points;
  for (const Row& row : rows) {
    if (!points.empty() && points.back().position == row.Integer(0)) continue;
    if (!points.empty())
      points.back().shown.set_criteria_changed(points.back().criteria != row.Text(3));
    v1::Series::Point& point = points.emplace_back(Point{{}, row.Integer(0), row.Text(3)}).shown;
    point.set_build(row.Text(1));
    *point.mutable_first_seen_time() = TimeUtil::MicrosecondsToTimestamp(row.Integer(2));
    point.set_runs(row.Integer(4));
    point.set_failures(row.Integer(5));
    point.set_report_id(row.Text(6));
    if (const auto used = GeometricMean(row, 7)) point.set_tolerance_used(*used);
    if (const auto rmse = GeometricMean(row, 10)) point.set_rmse(*rmse);
  }
  std::ranges::reverse(points);
  return points;
}

// One metric of a series. `values` are those of the last of `points`.
struct Track {
  const char* metric;
  std::vector<const Point*> points = {};
  std::vector<double> values = {};
};

// RMSE first: it is the steadier, and owes nothing to the criteria.
std::array<Track, 2> TracksOf(const std::vector<Point>& points, int64_t accepted) {
  std::array<Track, 2> tracks = {{{"rmse"}, {"tolerance_used"}}};
  std::vector<Usage> usages;
  for (const Point& point : points) {
    if (point.position < accepted) continue;
    const v1::Series::Point& shown = point.shown;
    if (shown.has_rmse()) {
      tracks[0].points.push_back(&point);
      tracks[0].values.push_back(shown.rmse());
    }
    if (shown.has_tolerance_used()) {
      tracks[1].points.push_back(&point);
      usages.push_back({point.criteria, shown.tolerance_used(),
                        shown.has_rmse() ? std::optional(shown.rmse()) : std::nullopt});
    }
  }
  tracks[1].values = UnderLatestCriteria(usages);
  return tracks;
}

Analysis AnalysePoints(const Row& series, const std::vector<Point>& points, double min_ratio) {
  Analysis analysis{series.Text(0), series.Integer(kRevision)};
  for (const Track& track : TracksOf(points, series.Integer(kAccepted))) {
    const std::optional<Rise> rise = FindRise(track.values, min_ratio);
    if (!rise) continue;
    const auto used = std::span(track.points).last(track.values.size());
    analysis.level_start =
        std::max(analysis.level_start,
                 used[std::max(rise->first_bad, used.size() - kAcceptedBuilds)]->position);
    const std::string& first_bad = used[rise->first_bad]->shown.build();
    // If both rose at one build, the tolerance is what people want to hear about.
    if (analysis.drift && analysis.drift->first_bad_build() != first_bad) continue;
    v1::Drift& drift = analysis.drift.emplace();
    SetIdentity(series, drift);
    drift.set_metric(track.metric);
    drift.set_kind(rise->creep ? "creep" : "step");
    drift.set_last_good_build(used[rise->first_bad - 1]->shown.build());
    drift.set_first_bad_build(first_bad);
    drift.set_before(rise->before);
    drift.set_after(rise->after);
    drift.set_ratio(rise->before > 0 ? rise->after / rise->before : INFINITY);
  }
  return analysis;
}

// Reads one page, whose token is its offset, and sets the token of the next.
template <typename Request, typename Response>
StatusOr<Rows> SelectPage(Database& database, Conditions conditions, const char* order,
                          const Request& request, Response& response) {
  const int64_t offset =
      request.page_token().empty() ? 0 : ParseInteger(request.page_token()).value_or(-1);
  if (offset < 0 || offset > INT32_MAX) return Invalid("the page token is malformed");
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

Status ParseDrift(const Row& row, v1::Drift& drift) {
  return drift.ParseFromString(row.Text(kDrift)) ? OkStatus()
                                                 : absl::DataLossError("a stored drift is damaged");
}

}  // namespace

StatusOr<v1::ListSeriesResponse> ListSeries(Database& database,
                                            const v1::ListSeriesRequest& request) {
  v1::ListSeriesResponse page;
  ASSIGN_OR_RETURN(const Rows rows, SelectPage(database, Matching(request.filter()),
                                               "op, device, case_name", request, page));
  for (const Row& row : rows) {
    v1::Series& series = *page.add_series();
    SetIdentity(row, series);
    if (!row.Text(kDrift).empty()) RETURN_IF_ERROR(ParseDrift(row, *series.mutable_drift()));
  }
  return page;
}

StatusOr<v1::Series> GetSeries(Database& database, const v1::GetSeriesRequest& request,
                               double min_ratio) {
  ASSIGN_OR_RETURN(const Rows rows, database.Query(kSelectSeries + std::string(" WHERE key = ?"),
                                                   {ColumnText(request.series_id())}));
  if (rows.empty())
    return Error(StatusCode::kNotFound, "no series has the id \"{}\"", request.series_id());
  ASSIGN_OR_RETURN(const std::vector<Point> points, ReadPoints(database, rows[0].Text(0)));
  v1::Series series;
  SetIdentity(rows[0], series);
  for (const Point& point : points) *series.add_points() = point.shown;
  if (auto drift = AnalysePoints(rows[0], points, min_ratio).drift)
    *series.mutable_drift() = *std::move(drift);
  return series;
}

StatusOr<v1::ListDriftsResponse> ListDrifts(Database& database,
                                            const v1::ListDriftsRequest& request) {
  v1::ListDriftsResponse page;
  ASSIGN_OR_RETURN(const Rows rows,
                   SelectPage(database, Matching(request.filter()).And("drift_ratio IS NOT NULL"),
                              "drift_ratio DESC", request, page));
  for (const Row& row : rows) RETURN_IF_ERROR(ParseDrift(row, *page.add_drifts()));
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
                                        Wanted wanted, const std::string& after, double min_ratio) {
  Conditions conditions = Matching(filter).And("key > ?", {after});
  conditions.And(wanted == Wanted::kChanged ? "revision > analysed" : "drift_ratio IS NOT NULL");
  ASSIGN_OR_RETURN(const Rows rows,
                   conditions.Select(database, kSelectSeries, "ORDER BY key", kAnalysisBatch));
  std::vector<Analysis> analyses;
  for (const Row& row : rows) {
    ASSIGN_OR_RETURN(const std::vector<Point> points, ReadPoints(database, row.Text(0)));
    analyses.push_back(AnalysePoints(row, points, min_ratio));
  }
  return analyses;
}

Status SaveAnalyses(Database& database, const std::vector<Analysis>& analyses) {
  return database.Transaction([&]() -> Status {
    for (const auto& [series, revision, drift, level_start] : analyses) {
      RETURN_IF_ERROR(
          database.Execute("UPDATE series SET analysed = ?, drift = ?, drift_ratio = ? WHERE key = "
                           "? AND analysed < ?",
                           {revision, drift ? Value(Blob{drift->SerializeAsString()}) : Value(),
                            drift ? Value(drift->ratio()) : Value(), series, revision}));
    }
    return OkStatus();
  });
}

Status AcceptLevels(Database& database, const std::vector<Analysis>& analyses) {
  return database.Transaction([&]() -> Status {
    for (const Analysis& analysis : analyses) {
      if (!analysis.drift) continue;
      RETURN_IF_ERROR(
          database.Execute("UPDATE series SET accepted = ?, revision = revision + 1 WHERE key = ?",
                           {analysis.level_start, analysis.series}));
    }
    return OkStatus();
  });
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
