#include "server/service/drift/points.h"

#include <algorithm>
#include <cmath>

#include "server/core/base/numbers.h"
#include "server/core/base/text.h"
#include "server/core/report/presentation.h"
#include "server/core/standards/standard.h"
#include "server/service/drift/chance.h"
#include "server/service/drift/drift.h"
#include "server/service/drift/point_failures.h"
#include "server/service/records/log_sum.h"
#include "server/service/records/record.h"

namespace precision {
namespace {

constexpr int kDescribedChanges = 20;

// The columns from `first` on are a count, a count of zeros and a sum of logarithms.
std::optional<double> GeometricMean(const Row& row, size_t first) {
  return LogSum{row.Integer(first), row.Integer(first + 1), row.Real(first + 2).value_or(0)}.Mean();
}

void Describe(const BuildPoint& point, v1::DriftEvidence::Build& build) {
  build.set_name(point.shown.build());
  build.set_order(point.place[0]);
  build.set_first_seen(point.place[1]);
  build.set_position(point.position());
}

v1::Drift DriftOf(const Track& track, const Step& step) {
  const auto used = std::span(track.points).last(track.values.size());
  const Rise& rise = step.rise;
  v1::Drift drift;
  drift.set_metric(track.metric);
  drift.set_kind(rise.creep ? "creep" : "step");
  drift.set_last_good_build(used[rise.first_bad - 1]->shown.build());
  drift.set_first_bad_build(used[rise.first_bad]->shown.build());
  drift.set_before(rise.before);
  drift.set_after(rise.after);
  drift.set_ratio(rise.before > 0 ? rise.after / rise.before : INFINITY);
  drift.mutable_evidence()->set_level_start(used[step.level_start]->position());
  for (const auto& [index, log_likelihood] : step.onsets) {
    v1::DriftEvidence::Onset& onset = *drift.mutable_evidence()->add_onsets();
    Describe(*used[index - 1], *onset.mutable_after());
    Describe(*used[index], *onset.mutable_by());
    onset.set_log_likelihood(log_likelihood);
  }
  return drift;
}

// Unset if the report is gone.
StatusOr<std::optional<v1::PrecisionResult>> ResultAt(Database& database, const BuildPoint& point,
                                                      const v1::Series& series) {
  ASSIGN_OR_RETURN(const Rows rows, database.Query("SELECT coalesce(figures, report) FROM reports "
                                                   "JOIN bodies USING (id) WHERE report_id = ?",
                                                   {point.shown.report_id()}));
  v1::CheckReport report;
  if (!rows.empty() && !report.ParseFromString(rows[0].Text(0)))
    return absl::DataLossError("a stored report is damaged");
  const auto result =
      std::ranges::find(report.results(), series.output(), &v1::PrecisionResult::output);
  return result != report.results().end() ? std::optional(*result) : std::nullopt;
}

void ShowFigures(std::span<const Figure> figures, const v1::PrecisionResult& result,
                 v1::Series::Point& point) {
  for (const Figure& figure : figures) {
    if (const auto value = figure.In(result))
      (*point.mutable_figures())[std::string(figure.rule)] = *value;
  }
  if (result.has_tokens()) *point.mutable_tokens() = result.tokens();
}

// An error at that level is never a drift, unless a wider mask has brought it there.
bool IsOneRounding(const Points& points) {
  size_t end = points.size();
  for (size_t i = points.size(); i-- > 1;) {
    if (points[i].shown.mask_widened() &&
        HidesMore(points[i - 1].shown.hidden_share(), points.back().shown.hidden_share()))
      end = i;
  }
  const auto holds = [&](size_t count) {
    const auto latest = std::span(points).first(count).last(std::min<size_t>(count, 3));
    return 2 * std::ranges::count_if(latest, &BuildPoint::rounded) > std::ssize(latest);
  };
  return holds(points.size()) && holds(end);
}

// Until the mask narrows again, the values go on from the level that they had before it widened.
void UndoMasks(Track& track) {
  constexpr size_t kLevelBuilds = 3;
  const auto points = std::span(track.points).last(track.values.size());
  std::vector<double>& values = track.values;
  for (size_t first = 1; first < values.size(); ++first) {
    if (!points[first]->shown.mask_widened()) continue;
    const double unmasked = points[first - 1]->shown.hidden_share();
    size_t end = first + 1;
    while (end < values.size() && HidesMore(unmasked, points[end]->shown.hidden_share())) ++end;
    const std::span<double> masked = std::span(values).subspan(first, end - first);
    const double before = Median(Last(std::span(values).first(first), kLevelBuilds), false);
    const double after = Median(masked.first(std::min(masked.size(), kLevelBuilds)), true);
    if (after >= before) continue;
    for (double& value : masked) value = after > 0 ? value * (before / after) : value + before;
  }
}

}  // namespace

void MarkChanges(Points& points) {
  for (size_t i = 1; i < points.size(); ++i) {
    const v1::Series::Point& before = points[i - 1].shown;
    v1::Series::Point& shown = points[i].shown;
    shown.set_mask_widened(before.has_hidden_share() &&
                           HidesMore(before.hidden_share(), shown.hidden_share()));
    shown.set_criteria_changed(points[i].criteria != points[i - 1].criteria ||
                               shown.mask_widened());
  }
}

StatusOr<std::vector<KnownBuild>> ReadBuilds(Database& database, const Values& keys) {
  ASSIGN_OR_RETURN(
      const Rows rows,
      database.QueryIn("SELECT key, build, build_order, first_seen, position FROM builds WHERE key",
                       keys));
  std::vector<KnownBuild> builds;
  builds.reserve(rows.size());
  for (const Row& row : rows)
    builds.push_back({row.Text(0), row.Text(1), {row.Integer(2), row.Integer(3), row.Integer(4)}});
  return builds;
}

Status PointReader::LearnBuilds(const Rows& points) {
  Values unknown;
  for (const Row& point : points) {
    if (builds_.try_emplace(point.Text(1)).second) unknown.emplace_back(point.Text(1));
  }
  ASSIGN_OR_RETURN(const std::vector<KnownBuild> found, ReadBuilds(database_, unknown));
  for (const KnownBuild& build : found) builds_[build.key] = build;
  return OkStatus();
}

StatusOr<std::map<std::string, Points>> PointReader::ReadSome(const Values& keys) {
  ASSIGN_OR_RETURN(
      const Rows rows,
      database_.QueryIn(
          fmt::format(
              "SELECT series, build, criteria, runs, failures, updated, rounded, used_count, "
              "used_zeros, used_logs, rmse_count, rmse_zeros, rmse_logs, max_count, max_zeros, "
              "max_logs, hidden{} FROM points WHERE series",
              whole_ ? ", report_id" : ""),
          keys));
  RETURN_IF_ERROR(LearnBuilds(rows));
  using Placed = std::pair<const KnownBuild*, const Row*>;
  absl::flat_hash_map<std::string_view, std::vector<Placed>> by_series;
  for (const Row& row : rows) {
    if (const KnownBuild& build = builds_[row.Text(1)]; !build.name.empty())
      by_series[row.Text(0)].emplace_back(&build, &row);
  }
  std::map<std::string, Points> all;
  for (auto& [key, placed] : by_series) {
    std::ranges::sort(placed, [](const Placed& a, const Placed& b) {
      return a.first != b.first ? a.first->place < b.first->place
                                : a.second->Integer(5) < b.second->Integer(5);
    });
    Points& points = all[std::string(key)];
    points.reserve(std::min<size_t>(placed.size(), kMaxPoints));
    for (const auto& [build, row] :
         std::span(placed).last(std::min<size_t>(placed.size(), kMaxPoints))) {
      if (!points.empty() && points.back().place == build->place) points.pop_back();
      BuildPoint& point = points.emplace_back();
      point.place = build->place;
      point.criteria = row->Text(2);
      point.rounded = row->Integer(6) == row->Integer(3);
      v1::Series::Point& shown = point.shown;
      shown.set_build(build->name);
      shown.set_runs(row->Integer(3));
      shown.set_failures(row->Integer(4));
      if (const auto used = GeometricMean(*row, 7)) shown.set_tolerance_used(*used);
      if (const auto rmse = GeometricMean(*row, 10)) shown.set_rmse(*rmse);
      if (const auto largest = GeometricMean(*row, 13)) shown.set_max_abs_error(*largest);
      if (const auto hidden = row->Real(16)) shown.set_hidden_share(*hidden);
      if (!whole_) continue;
      shown.set_report_id(row->Text(17));
      *shown.mutable_first_seen_time() = TimeUtil::MicrosecondsToTimestamp(build->place[1]);
    }
  }
  return all;
}

Status PointReader::Read(std::span<const std::vector<std::string>> lines,
                         absl::FunctionRef<void(size_t, std::vector<Points>)> take) {
  constexpr size_t kPointsAtOnce = 8000;
  for (size_t first = 0, count = 4; first < lines.size();) {
    const size_t end = std::min(first + count, lines.size());
    Values keys;
    std::map<std::string_view, int> uses;
    for (const std::vector<std::string>& line : lines.subspan(first, end - first)) {
      for (const std::string& key : line) {
        if (++uses[key] == 1) keys.emplace_back(key);
      }
    }
    ASSIGN_OR_RETURN(auto read, ReadSome(keys));
    size_t longest = 1;
    for (; first < end; ++first) {
      std::vector<Points> line;
      for (const std::string& key : lines[first]) {
        // Another line of this batch may have the same series.
        const bool again = --uses[key] > 0;
        longest =
            std::max(longest, line.emplace_back(again ? read[key] : std::move(read[key])).size());
      }
      take(first, std::move(line));
    }
    count = std::clamp<size_t>(kPointsAtOnce / longest, 4, std::min<size_t>(2 * count, 64));
  }
  return OkStatus();
}

std::optional<double> UsualFreedom(const Points& points, double count) {
  std::vector<double> freedoms;
  for (const BuildPoint& point : points) {
    if (point.shown.max_abs_error() > 0)
      freedoms.push_back(FreedomOf(count, point.shown.rmse(), point.shown.max_abs_error()));
  }
  return freedoms.empty() ? std::nullopt : std::optional(Median(freedoms, false));
}

std::array<Track, 3> TracksOf(const std::vector<BuildPoint>& points, int64_t accepted) {
  std::array<Track, 3> tracks = {{{"rmse"}, {"tolerance_used", 1, 4}, {"max_abs_error", 2}}};
  const auto start = std::ranges::find(points, accepted, &BuildPoint::position);
  std::vector<Usage> usages;
  for (const BuildPoint& point : points) {
    if (start != points.end() ? &point < &*start : point.position() < accepted) continue;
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
    if (shown.has_max_abs_error()) {
      tracks[2].points.push_back(&point);
      tracks[2].values.push_back(shown.max_abs_error());
    }
  }
  tracks[1].values = UnderLatestCriteria(usages);
  std::ranges::for_each(tracks, UndoMasks);
  return tracks;
}

std::optional<v1::Drift> FindDrift(const std::vector<BuildPoint>& points, int64_t accepted,
                                   double min_ratio, double count) {
  if (IsOneRounding(points)) return std::nullopt;
  const double freedom = UsualFreedom(points, count).value_or(std::max(count, 1.0));
  std::optional<v1::Drift> found;
  // RMSE first: it is the steadiest, and owes nothing to the criteria.
  for (const Track& track : TracksOf(points, accepted)) {
    if (found && track.caution > 1) break;
    const std::vector<Step> steps =
        FindSteps(track.values, min_ratio * track.caution, std::min(freedom, track.most_freedom));
    if (steps.empty()) continue;
    v1::Drift drift = DriftOf(track, steps[0]);
    for (const Step& later : std::span(steps).subspan(1))
      *drift.add_later_steps() = DriftOf(track, later);
    // If both rose at one build, the tolerance is what people want to hear about.
    if (!found || (found->first_bad_build() == drift.first_bad_build() &&
                   found->later_steps_size() <= drift.later_steps_size()))
      found = std::move(drift);
  }
  return found;
}

Status ShowPoints(Database& database, std::vector<BuildPoint> points, v1::Series& series) {
  const Track used = TracksOf(points, 0)[1];
  for (size_t i = 0; i < used.values.size(); ++i) {
    points[std::span(used.points).last(used.values.size())[i] - points.data()]
        .shown.set_rescaled_tolerance_used(used.values[i]);
  }
  const std::vector<Figure>& figures = StandardNamed(series.standard()).figures;
  int described = 0;
  for (size_t i = points.size(); i-- > 0;) {
    if (!figures.empty()) {
      ASSIGN_OR_RETURN(const auto result, ResultAt(database, points[i], series));
      if (result) ShowFigures(figures, *result, points[i].shown);
    }
    v1::Series::Point& shown = points[i].shown;
    if (!shown.criteria_changed()) continue;
    std::vector<std::string> changes;
    if (shown.mask_widened()) {
      changes.push_back(fmt::format("the mask hides {}, up from {}", Percent(shown.hidden_share()),
                                    Percent(points[i - 1].shown.hidden_share())));
    }
    if (++described <= kDescribedChanges) {
      ASSIGN_OR_RETURN(const auto before, ResultAt(database, points[i - 1], series));
      ASSIGN_OR_RETURN(const auto after, ResultAt(database, points[i], series));
      if (before && after)
        changes.push_back(CriteriaChange(before->criteria(), after->criteria()).text);
    }
    std::erase(changes, "");
    shown.set_criteria_change(Join(changes));
  }
  RETURN_IF_ERROR(AddFailures(database, series, points));
  for (BuildPoint& point : points) *series.add_points() = std::move(point.shown);
  return OkStatus();
}

}  // namespace precision
