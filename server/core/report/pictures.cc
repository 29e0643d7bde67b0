#include "server/core/report/pictures.h"

#include <algorithm>
#include <string>

#include "server/core/base/numbers.h"
#include "server/core/report/presentation.h"

namespace precision {
namespace {

// A mark for one in a million must still be seen.
double Visible(int64_t count, int64_t most, double least) {
  return count == 0 ? 0
                    : least + (1 - least) * static_cast<double>(count) / static_cast<double>(most);
}

int64_t Extent(const v1::PrecisionResult& result, bool has_axis, int axis) {
  return has_axis && axis < result.shape().dims_size() ? result.shape().dims(axis) : 1;
}

}  // namespace

Html Badge(v1::Verdict verdict) {
  const char* const kind = verdict == v1::VERDICT_PASS   ? "good"
                           : verdict == v1::VERDICT_FAIL ? "bad"
                                                         : "warn";
  return Html(R"(<span class="badge {}">{}</span>)", kind, VerdictWord(verdict));
}

Html Meter(double used) {
  return Html(R"({} <span class="meter {}"><i style="width:{:.0f}%"></i></span>)", Percent(used),
              used > 1     ? "bad"
              : used > 0.8 ? "warn"
                           : "good",
              100 * std::min(used, 1.0));
}

bool ShowsTolerance(const v1::PrecisionResult& result) {
  return result.has_tolerance_used() &&
         (result.verdict() == v1::VERDICT_PASS || result.tolerance_used() > 1);
}

Html Meter(const v1::PrecisionResult& result) {
  return ShowsTolerance(result) ? Meter(result.tolerance_used()) : Html();
}

Html HeatMapFigure(const v1::PrecisionResult& result) {
  const v1::Diagnosis::HeatMap& map = result.diagnosis().heat_map();
  if (map.counts().empty() || map.counts_size() != map.rows() * map.columns()) return {};
  const int64_t most = std::ranges::max(map.counts());
  const int64_t height = Extent(result, map.has_row_axis(), map.row_axis());
  const int64_t width = Extent(result, map.has_column_axis(), map.column_axis());
  Html cells;
  for (int i = 0; i < map.counts_size(); ++i) {
    if (map.counts(i) == 0) continue;
    const int row = i / map.columns();
    const int column = i % map.columns();
    cells.Add(
        R"(<rect x="{}" y="{}" width="1" height="1" opacity="{:.2f}"><title>[{}:{}, {}:{}]: {}</title></rect>)",
        column, row, Visible(map.counts(i), most, 0.3), row * map.cell_height(),
        std::min(height, (row + 1) * map.cell_height()), column * map.cell_width(),
        std::min(width, (column + 1) * map.cell_width()), map.counts(i));
  }
  const std::string down =
      map.has_row_axis() ? fmt::format("axis {} (0 to {}) down, ", map.row_axis(), height - 1) : "";
  return Html(
      R"(<figure><figcaption>Mismatches: {}axis {} (0 to {}) across</figcaption>)"
      R"(<svg class="heat" role="img" aria-label="Heat map of the mismatches" viewBox="0 0 {} {}" )"
      R"(preserveAspectRatio="none" style="height:{}px">{}</svg>)"
      R"(<small>The darkest cell of {} x {} holds {}.</small></figure>)",
      down, map.column_axis(), width - 1, map.columns(), map.rows(), std::min(320, 32 * map.rows()),
      cells, map.cell_height(), map.cell_width(), Counted(most, "mismatch"));
}

Html AxisFigure(const v1::Diagnosis::Axis& counts, int axis) {
  if (counts.counts_size() < 2) return {};
  const int64_t most = std::ranges::max(counts.counts());
  Html bars;
  for (int bin = 0; bin < counts.counts_size(); ++bin) {
    bars.Add(R"(<i style="height:{:.0f}%" title="from {}: {}"></i>)",
             100 * Visible(counts.counts(bin), most, 0.06), bin * counts.bin_size(),
             counts.counts(bin));
  }
  return Html(
      R"(<figure><figcaption>Along axis {}</figcaption><div class="profile">{}</div></figure>)",
      axis, bars);
}

Html HistogramFigure(std::string_view caption,
                     const google::protobuf::RepeatedPtrField<v1::Bucket>& buckets) {
  if (buckets.empty()) return {};
  const int64_t most = std::ranges::max(buckets, {}, &v1::Bucket::count).count();
  Html bars;
  for (const v1::Bucket& bucket : buckets) {
    bars.Add(R"(<span>&ge; {}</span><span><i style="width:{:.0f}%"></i></span><span>{}</span>)",
             Brief(bucket.lower_bound()), 100 * Visible(bucket.count(), most, 0.01),
             bucket.count());
  }
  return Html(R"(<figure><figcaption>{}</figcaption><div class="histogram">{}</div></figure>)",
              caption, bars);
}

}  // namespace precision
