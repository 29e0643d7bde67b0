#include "server/core/engine/unit_meter.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace precision {
namespace {

// A row's least values are a mask's fill if they are this many times as large as all the others.
constexpr int kDwarfs = 64;

}  // namespace

template <typename T>
UnitMeter<T>::UnitMeter(const ScanPlan& plan, const Grid& grid, const BlockData& block,
                        const Hints& hints, Stats& stats)
    : plan_(plan),
      hints_(hints),
      stats_(stats),
      least_normal_(
          std::max(static_cast<T>(plan.judged->least_normal()), std::numeric_limits<T>::min())),
      worst_(hints.worst_units) {
  FindRows(grid, block);
}

template <typename T>
void UnitMeter<T>::FindRows(const Grid& grid, const BlockData& block) {
  const Dtype& dtype = *plan_.dtypes[kGolden];
  const Stretch segments = grid.SegmentsOf(block.number);
  const int64_t together = std::max<int64_t>(kernels::kTileSize / grid.row_length(), 1);
  alignas(64) T values[2][kLongestSegment + 64];
  rows_.reserve(segments.count);
  for (int64_t first = segments.first; first < segments.end(); first += together) {
    const Stretch batch{first, std::min(together, segments.end() - first)};
    const Stretch elements = grid.ElementsOf(batch);
    const uint8_t* const in = block.bytes[kGolden] + (elements.first - block.first) * dtype.bytes();
    const auto count = static_cast<int>(elements.count);
    if (dtype.is_complex()) {
      DecodeComplex(dtype, in, count, values[0], values[1]);
      ops_.modulus(values[0], values[1], Padded(count), values[0]);
    } else {
      DecodeNumbers(dtype, in, count, values[0]);
    }
    block.hidden.Fill(elements.first - block.first, count, std::numeric_limits<T>::infinity(),
                      values[0]);
    for (int64_t number = batch.first; number < batch.end(); ++number) {
      const Stretch row = grid.Segment(number);
      rows_.push_back(
          {static_cast<int>(row.end() - block.first),
           FloorOf(values[0] + (row.first - elements.first), static_cast<int>(row.count))});
    }
  }
}

// The root mean square of the finite values, without a mask's fill.
template <typename T>
T UnitMeter<T>::FloorOf(const T* row, int count) const {
  constexpr T kInfinity = std::numeric_limits<T>::infinity();
  const auto reach = [](const kernels::Spread<T>& s) { return std::max(-s.least, s.greatest); };
  T above = -kInfinity;
  kernels::Spread<T> spread = ops_.spread(row, count, above, kInfinity, 1);
  // Scores that were added to the fill leave it nearly, but not quite, one value.
  if (-spread.least / kDwarfs > spread.greatest) {
    const kernels::Spread<T> rest = ops_.spread(row, count, spread.least / 2, kInfinity, 1);
    if (rest.count > 0 && -spread.least / kDwarfs > reach(rest)) {
      above = spread.least / 2;
      spread = rest;
    }
  }
  const T size = reach(spread);
  if (size <= least_normal_) return least_normal_;
  T scale = 1;
  if (size < 0x1p-40 || size > 0x1p40) {
    scale = ScaleFor(size);
    spread = ops_.spread(row, count, above, kInfinity, scale);
  }
  return std::max(std::sqrt(spread.squares / spread.count) / scale, least_normal_);
}

template <typename T>
void UnitMeter<T>::SpreadFloors(const Tile<T>& tile) {
  for (int at = 0; at < tile.padded();) {
    while (row_ + 1 < rows_.size() && rows_[row_].end <= tile.offset() + at) ++row_;
    const int end = row_ + 1 == rows_.size()
                        ? tile.padded()
                        : std::min(tile.padded(), rows_[row_].end - tile.offset());
    ops_.fill(rows_[row_].floor, end - at, floors_ + at);
    at = end;
  }
}

// Leaves each error over its scale in errors_, and returns the largest in units.
template <typename T>
double UnitMeter<T>::Measure(const Tile<T>& tile, int candidate) {
  UnitStats& stats = stats_.candidates[candidate].units;
  kernels::Units<T> units;
  for (int part = 0; part < tile.parts(); ++part) {
    kernels::UnitsInput<T> input{tile.value(candidate, part), tile.golden(candidate, part), floors_,
                                 plan_.judged->part().grid};
    if (tile.parts() == 2) {
      input.size = tile.size(candidate);
      input.distance = tile.difference(candidate);
    }
    units = ops_.count_units(input, tile.padded(), errors_);
    stats.cross += units.cross;
    stats.cross_squares += units.cross_squares;
    stats.weight += units.weight;
  }
  stats.squares += units.squares;
  const double largest = units.largest / plan_.rule.unit;
  if (largest > worst_[candidate] && tile.included(candidate) > 0) {
    worst_[candidate] = largest;
    int where = 0;
    while (where + 1 < tile.count() &&
           (errors_[where] != units.largest || IsMarked(tile.excluded(candidate), where)))
      ++where;
    stats.worst = tile.ElementAt(where, largest);
  }
  return largest;
}

template <typename T>
TileMask UnitMeter<T>::Check(const Tile<T>& tile) {
  SpreadFloors(tile);
  if (plan_.candidates() == 2) Measure(tile, 1);
  TileMask mask = {};
  const ElementRule& rule = plan_.rule;
  if (Measure(tile, 0) <= rule.limit) return mask;
  T least = Narrow<T>(rule.limit * rule.unit);
  if (least <= rule.limit * rule.unit)
    least = std::nextafter(least, std::numeric_limits<T>::infinity());
  ops_.mark_magnitude_at_least(errors_, tile.padded(), least, mask.data());
  AddOffenders(tile, mask, hints_.enough_mismatches, plan_.max_samples, stats_.mismatches,
               [&](int i) { return errors_[i] / rule.unit; });
  if (plan_.candidates() == 2) {
    // The limit can only end higher than what the baseline has earned so far.
    TileMask above = {};
    ops_.mark_magnitude_at_least(errors_, tile.padded(),
                                 std::max(least, Narrow<T>(worst_[1] * rule.unit)), above.data());
    ForEachMarked(
        above, [&](int i) { return ++stats_.unit_levels[LevelOf(errors_[i] / rule.unit)], true; });
  }
  return mask;
}

template class UnitMeter<float>;
template class UnitMeter<double>;

}  // namespace precision
