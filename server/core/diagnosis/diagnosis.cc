#include "server/core/diagnosis/diagnosis.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <vector>

#include "server/core/diagnosis/evidence.h"

namespace precision {
namespace {

void FillLocation(const Dims& shape, const MismatchMap& map, v1::Diagnosis& out) {
  const auto& profiles = map.profiles();
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const auto found = std::ranges::find(profiles, axis, &MismatchMap::Profile::axis);
    const MismatchMap::Profile single{.bin_size = 1, .bins = {map.total()}, .begin = 0, .end = 1};
    const MismatchMap::Profile& profile = found == profiles.end() ? single : *found;
    out.mutable_bounding_box()->add_begin(profile.begin);
    out.mutable_bounding_box()->add_end(profile.end);
    v1::Diagnosis::Axis& counts = *out.add_axes();
    counts.set_bin_size(profile.bin_size);
    counts.mutable_counts()->Assign(profile.bins.begin(), profile.bins.end());
  }
  v1::Diagnosis::HeatMap& heat = *out.mutable_heat_map();
  const MismatchMap::Profile& columns = profiles.back();
  heat.set_columns(static_cast<int>(columns.bins.size()));
  heat.set_rows(static_cast<int>(map.heat().size() / columns.bins.size()));
  heat.set_cell_width(columns.bin_size);
  heat.set_cell_height(profiles.size() > 1 ? profiles.end()[-2].bin_size : 1);
  if (columns.extent > 1) heat.set_column_axis(columns.axis);
  if (profiles.size() > 1) heat.set_row_axis(profiles.end()[-2].axis);
  heat.mutable_counts()->Assign(map.heat().begin(), map.heat().end());
}

// One bucket for exact elements, and one per power of ten for the 12 largest.
template <typename ErrorOf>
void FillDecades(const std::vector<Point>& points, ErrorOf error_of,
                 google::protobuf::RepeatedPtrField<v1::Bucket>& buckets) {
  std::map<int, double> decades;
  double tiny = 0;
  // The few decades that there are, which are quicker to search than a logarithm is to take.
  struct Known {
    double least;
    double* weight;
  };
  std::vector<Known> known;
  for (const Point& point : points) {
    const double error = error_of(point);
    if (point.error() == 0) tiny += point.weight;
    if (!(error > 0 && std::isfinite(error))) continue;
    double* weight = nullptr;
    for (const Known& one : known)
      weight = error >= one.least && error < 10 * one.least ? one.weight : weight;
    if (weight == nullptr) {
      const auto decade = static_cast<int>(std::floor(std::log10(error)));
      weight = &decades[decade];
      if (known.size() < 8) known.push_back({std::pow(10.0, decade), weight});
    }
    *weight += point.weight;
  }
  const int last = decades.empty() ? -1 : decades.rbegin()->first;
  const int first = decades.empty() ? 0 : std::max(decades.begin()->first, last - 11);
  for (const auto& [decade, count] : decades) tiny += decade < first ? count : 0;
  buckets.Add()->set_count(std::llround(tiny));
  for (int decade = first; decade <= last; ++decade) {
    v1::Bucket& bucket = *buckets.Add();
    bucket.set_lower_bound(std::pow(10.0, decade));
    bucket.set_count(std::llround(decades[decade]));
  }
}

// Each value cause accounts for the wrong values in full, so only the first that fits is named.
// The more specific come first: what is flushed also looks unwritten, and a shift is a permutation.
std::vector<Cause> FindCauses(const Evidence& evidence) {
  const auto first_of = [&](std::initializer_list<MaybeCause (*)(const Evidence&)> searches) {
    MaybeCause found;
    for (const auto search : searches) {
      if (!found) found = search(evidence);
    }
    return found;
  };
  const Stats& stats = evidence.scan.stats;
  MaybeCause place;
  if (stats.hidden_count == 0) {
    place = first_of({TailOrBlock, Periodic, Trend, Slices});
  } else if (4 * evidence.scan.map.total() < stats.visible(evidence.plan)) {
    // More mismatches than that would only trace the mask.
    place = first_of({TailOrBlock, Periodic, Slices});
  }
  // Dequantised values are coarse by design, which the other causes would take for a fault.
  if (evidence.plan.quantisation) {
    if (MaybeCause codes = WrongCodes(evidence))
      return place && codes->kind == "unwritten" && place->kind != "trend"
                 ? std::vector{*codes, *place}
                 : std::vector{*codes};
    if (place && evidence.plan.rule.kind == ElementRule::Kind::kCodes && place->kind != "trend")
      return {*place};
    return {};
  }
  MaybeCause leading = first_of({Overflow, Flushed, WrongDtype, LowPrecision, Truncated});
  if (!leading) leading = Unwritten(evidence, place);
  MaybeCause trailing;
  if (!leading) {
    trailing =
        first_of({ShiftedOrSwapped, ScaleOrOffset, Permuted, SliceScale, Broadcast, MissingTerms});
  }
  // These errors have sizes of their own, which decide where they cross the limit.
  if (place && (place->kind == "trend" || place->kind == "slices") &&
      ((trailing && trailing->kind == "broadcast") || (leading && leading->kind != "unwritten"))) {
    place.reset();
  }
  std::vector<Cause> causes;
  for (const MaybeCause& cause : {leading, place, trailing}) {
    if (cause) causes.push_back(*cause);
  }
  return causes;
}

}  // namespace

void Diagnose(const ScanPlan& plan, const Dtype& dtype, const ScanResult& scan,
              v1::Diagnosis& out) {
  out.set_mismatch_count(scan.map.total());
  if (scan.map.total() > 0) FillLocation(plan.shape, scan.map, out);
  const Evidence evidence(plan, dtype, scan);
  if (!evidence.finite.empty()) {
    FillDecades(
        evidence.census, [](const Point& p) { return p.error(); },
        *out.mutable_sampled_abs_errors());
    FillDecades(
        evidence.census, [](const Point& p) { return p.error() / std::abs(p.golden); },
        *out.mutable_sampled_rel_errors());
  }
  for (const Cause& cause : FindCauses(evidence)) {
    v1::Diagnosis::Cause& added = *out.add_causes();
    added.set_kind(std::string(cause.kind));
    added.set_evidence(cause.evidence);
  }
}

}  // namespace precision
