#include "server/core/engine/unit_meter.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "server/core/engine/row_scales.h"

namespace precision {
namespace {

using kernels::kTileSize;
using Scale = UnitOptions::Scale;
using Baseline = UnitOptions::Baseline;

// Where this many of 64 neighbours have no good bits, the others are only right by luck.
constexpr int kSpoilsWord = 16;

template <typename T>
class UnitPass final : public BlockPass<T> {
 public:
  UnitPass(UnitStats& total, const BlockScan& scan)
      : total_(total), options_(total.options), scan_(scan), scales_(scan) {
    const double limit = options_.limit * options_.unit;
    least_mismatch_ = Narrow<T>(limit);
    if (least_mismatch_ <= limit)
      least_mismatch_ = std::nextafter(least_mismatch_, std::numeric_limits<T>::infinity());
    const ScanPlan& plan = scan.plan;
    if (options_.atol != 0 || plan.judged->part().grid.tapered) return;
    for (int candidate = 0; candidate < plan.candidates(); ++candidate) {
      count_bytes_[candidate] = unit_ops_.find_count_units(
          plan.dtypes[OperandOf(candidate)]->encoding, plan.dtypes[kGolden]->encoding,
          plan.dtypes[kGolden] == plan.judged);
    }
  }

  void Add(TileScan<T>& scan) override {
    const Tile<T>& tile = scan.tile;
    const bool has_noise = options_.per_noise > 0;
    if (has_noise) {
      scales_.Spread(tile, &Row::plain, floors_);
      part_.bare_squares += Measure(tile, 0).squares;
    }
    scales_.Spread(tile, options_.scale == Scale::kTypical ? &Row::typical : &Row::plain, floors_);
    // Good bits are those of the golden, so they are counted before the noise raises its scale.
    const bool testifies = options_.baseline == Baseline::kWitnesses && HasGoodBits(tile);
    if (has_noise) RaiseToNoise(tile);
    if (testifies) Record(tile, 1, Measure(tile, 1), part_.candidates[1]);
    const TileMask excused =
        options_.baseline == Baseline::kExcuses ? MeasureBaseline(tile) : TileMask{};
    const bool has_baseline = options_.baseline != Baseline::kNone;
    const UnitSums sums = Measure(tile, 0);
    Record(tile, 0, sums, has_baseline ? part_.everywhere : part_.candidates[0]);
    if (largest_ >= least_mismatch_) {
      scan.SetMismatches(scan_, AtLeast(tile, least_mismatch_), [&](int i) { return UnitsAt(i); });
    }
    if (has_baseline) Excuse(scan, excused, sums);
    if (options_.scale == Scale::kBoth) AddSecondOpinion(tile, sums);
  }

  Reducer::Merge Finish() override { return MergeInto(total_, std::move(part_)); }

 private:
  using Row = typename RowScales<T>::Row;

  int Count(const TileMask& mask) const { return ops_.count_marked(mask.data()); }

  TileMask AtLeast(const Tile<T>& tile, T error) const {
    TileMask mask = {};
    if (largest_ >= error) ops_.mark_magnitude_at_least(errors_, tile.padded(), error, mask.data());
    return mask;
  }

  void RaiseToNoise(const Tile<T>& tile) {
    unit_ops_.raise_floors(scan_.block.floats(v1::ROLE_NOISE, tile.offset()), tile.count(),
                           Narrow<T>(options_.per_noise), floors_);
    const T least = Narrow<T>(options_.least_scale);
    for (int i = 0; i < tile.padded(); ++i) floors_[i] = std::max(floors_[i], least);
  }

  // Of the baseline. A row that has lost one element, as to an overflow, has often lost its small
  // ones too, and that does not show beside the large. So a whole tile goes at once.
  bool HasGoodBits(const Tile<T>& tile) {
    return Measure(tile, 1).count >= tile.included(0) && largest_ < kernels::kNoGoodBits;
  }

  // Leaves each error over its scale in errors_.
  kernels::Units<T> CountUnits(const Tile<T>& tile, int candidate, int part,
                               const TileMask* left_out) {
    kernels::UnitsInput<T> input{tile.bytes(OperandOf(candidate)), tile.bytes(kGolden), floors_,
                                 scan_.plan.judged->part().grid, Narrow<T>(options_.atol)};
    if (count_bytes_[candidate] != nullptr && left_out == nullptr && tile.parts() == 1 &&
        tile.as_stored() && tile.count() == tile.padded())
      return count_bytes_[candidate](input, tile.padded(), errors_);
    alignas(64) T copies[4][kTileSize];
    const auto kept = [&](const T* values, T* copy) {
      if (left_out == nullptr) return values;
      ops_.blank(values, left_out->data(), tile.padded(), 0, copy);
      return static_cast<const T*>(copy);
    };
    input.a = AsBytes(kept(tile.value(candidate, part), copies[0]));
    input.g = AsBytes(kept(tile.golden(candidate, part), copies[1]));
    if (tile.parts() == 2) {
      input.size = kept(tile.size(candidate), copies[2]);
      input.distance = kept(tile.difference(candidate), copies[3]);
    }
    return unit_ops_.count_units(input, tile.padded(), errors_);
  }

  // As CountUnits, and leaves the largest error in largest_.
  UnitSums Measure(const Tile<T>& tile, int candidate, const TileMask* left_out = nullptr) {
    UnitSums sums;
    sums.count = tile.included(candidate);
    if (left_out != nullptr) sums.count -= Count(Without(*left_out, tile.excluded(candidate)));
    for (int part = 0; part < tile.parts(); ++part) {
      const kernels::Units<T> units = CountUnits(tile, candidate, part, left_out);
      sums.cross += units.cross;
      sums.cross_squares += units.cross_squares;
      sums.weight += units.weight;
      if (units.weight > 0) {
        ++sums.tiles;
        sums.tile_gains += static_cast<double>(units.cross) * units.cross / units.weight;
      }
      sums.squares = units.squares;
      sums.largest_of_zeros = units.largest_of_zeros;
      largest_ = units.largest;
    }
    return sums;
  }

  // `sums` are the last that were measured.
  void Record(const Tile<T>& tile, int candidate, const UnitSums& sums, UnitSums& all) const {
    all.Merge(sums);
    const double largest = largest_ / options_.unit;
    if (largest > all.worst.error && sums.count > 0)
      all.worst = tile.ElementAt(tile.Find(candidate, errors_, largest_), largest);
  }

  // Returns the positions at which it has no good bits.
  TileMask MeasureBaseline(const Tile<T>& tile) {
    UnitSums sums = Measure(tile, 1);
    TileMask lost = AtLeast(tile, kernels::kNoGoodBits);
    if (AnyMarked(lost)) {
      for (uint64_t& word : lost) word = std::popcount(word) >= kSpoilsWord ? ~uint64_t{0} : word;
      sums = Measure(tile, 1, &lost);
    }
    Record(tile, 1, sums, part_.candidates[1]);
    return lost;
  }

  double UnitsAt(int i) const { return errors_[i] / options_.unit; }

  void Excuse(const TileScan<T>& scan, const TileMask& excused, UnitSums sums) {
    const Tile<T>& tile = scan.tile;
    if (AnyMarked(excused)) {
      ForEachMarked(Without(scan.mismatches, Without(scan.mismatches, excused)), [&](int i) {
        ++part_.excused_mismatches;
        part_.worst_excused = std::max(part_.worst_excused, UnitsAt(i));
        return true;
      });
      sums = Measure(tile, 0, &excused);
    }
    Record(tile, 0, sums, part_.candidates[0]);
    const T earned = Narrow<T>(part_.candidates[1].worst.error * options_.unit);
    ForEachMarked(AtLeast(tile, std::max(least_mismatch_, earned)),
                  [&](int i) { return ++part_.levels[LevelOf(UnitsAt(i))], true; });
  }

  void AddSecondOpinion(const Tile<T>& tile, const UnitSums& plain) {
    if (!scales_.has_outliers()) {
      part_.typical_squares += plain.squares;
    } else {
      scales_.Spread(tile, &Row::typical, floors_);
      part_.typical_squares += Measure(tile, 0).squares;
    }
    if (largest_ < least_mismatch_) return;
    const TileMask mismatches = AtLeast(tile, least_mismatch_);
    part_.typical_mismatches += Count(mismatches);
    TileMask lost = {};
    ops_.mark_lost(tile.difference(0), tile.size(0), tile.padded(), 0, lost.data());
    lost = Without(mismatches, Without(mismatches, lost));
    if (!AnyMarked(lost)) return;
    const MarkedSpan span = MarkedSpan::Of(tile, lost);
    part_.lost.Merge(span);
    part_.most_lost_together = std::max(part_.most_lost_together, span.count);
  }

  UnitStats& total_;
  const UnitOptions& options_;
  const BlockScan& scan_;
  const kernels::TileOps<T>& ops_ = kernels::Ops<T>();
  const kernels::UnitOps<T>& unit_ops_ = kernels::OpsForUnits<T>();
  std::array<kernels::UnitsFunction<T>, 2> count_bytes_ = {};
  RowScales<T> scales_;
  UnitStats part_;
  T least_mismatch_;
  T largest_ = 0;
  alignas(64) T floors_[kTileSize + 16];
  alignas(64) T errors_[kTileSize];
};

}  // namespace

void UnitSums::Merge(const UnitSums& next) {
  count += next.count;
  worst.KeepWorse(next.worst);
  squares += next.squares;
  cross += next.cross;
  cross_squares += next.cross_squares;
  weight += next.weight;
  tiles += next.tiles;
  tile_gains += next.tile_gains;
  largest_of_zeros = std::max(largest_of_zeros, next.largest_of_zeros);
}

void UnitStats::Merge(const UnitStats& next) {
  candidates[0].Merge(next.candidates[0]);
  candidates[1].Merge(next.candidates[1]);
  everywhere.Merge(next.everywhere);
  excused_mismatches += next.excused_mismatches;
  worst_excused = std::max(worst_excused, next.worst_excused);
  for (const auto& [level, count] : next.levels) levels[level] += count;
  bare_squares += next.bare_squares;
  typical_squares += next.typical_squares;
  typical_mismatches += next.typical_mismatches;
  lost.Merge(next.lost);
  most_lost_together = std::max(most_lost_together, next.most_lost_together);
}

std::shared_ptr<const UnitStats> MeasureUnits(ScanPlan& plan, const Dims& shape,
                                              const UnitOptions& options) {
  plan.rule.kind = ElementRule::Kind::kMetered;
  CutIntoRows(shape, plan);
  if (options.per_noise > 0) plan.side_inputs.push_back(v1::ROLE_NOISE);
  return AddMeter<UnitPass>(plan, UnitStats{options});
}

}  // namespace precision
