#include "server/core/engine/unit_meter.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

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
      : total_(total),
        options_(total.options),
        scan_(scan),
        scales_(scan, options_.scale != Scale::kPlain) {
    const double limit = options_.limit * options_.unit;
    least_mismatch_ = Narrow<T>(limit);
    if (least_mismatch_ <= limit)
      least_mismatch_ = std::nextafter(least_mismatch_, std::numeric_limits<T>::infinity());
    const ScanPlan& plan = scan.plan;
    if (options_.atol != 0 || plan.judged->part().grid.tapered) return;
    const kernels::Relative<T> relative = RelativeOf<T>(plan);
    const bool on_grid = plan.dtypes[kGolden] == plan.judged;
    constexpr kernels::Encoding kOwn = kernels::kOwnEncoding<T>;
    fuse_decoded_ = unit_ops_.find_measure_with_units(kOwn, kOwn, on_grid, relative);
    for (int candidate = 0; candidate < plan.candidates(); ++candidate) {
      const kernels::Encoding own = plan.dtypes[OperandOf(candidate)]->encoding;
      const kernels::Encoding golden = plan.dtypes[kGolden]->encoding;
      count_bytes_[candidate] = unit_ops_.find_count_units(own, golden, on_grid);
      fuse_bytes_[candidate] = unit_ops_.find_measure_with_units(own, golden, on_grid, relative);
    }
  }

  bool Fuse(const Tile<T>& tile, int candidate, ErrorMeter<T>& errors) override {
    if (fuse_decoded_ == nullptr || tile.indirect(candidate) ||
        (candidate == 1 && options_.baseline == Baseline::kNone))
      return false;
    SetFloors(tile);
    const bool direct = fuse_bytes_[candidate] != nullptr && IsWhole(tile);
    kernels::UnitsInput<T> input = InputFor(tile, candidate, floors());
    if (!direct) {
      input.a = AsBytes(tile.value(candidate));
      input.g = AsBytes(tile.golden(candidate));
    }
    Fused& fused = fused_[candidate];
    errors.MeasureBy([&](const kernels::Relative<T>& relative, T* rel) {
      return (direct ? fuse_bytes_[candidate] : fuse_decoded_)(input, tile.padded(), relative, rel,
                                                               fused.units, fused.errors);
    });
    fused.meter = &errors;
    return true;
  }

  void Add(TileScan<T>& scan) override {
    const Tile<T>& tile = scan.tile;
    SetFloors(tile);
    if (has_noise_ && !scan_.plan.lean)
      part_.bare_squares += Measure(tile, 0, FloorsOf(tile, &Row::plain)).squares;
    if (options_.baseline == Baseline::kWitnesses && HasGoodBits(tile))
      Record(tile, 1, Measure(tile, 1, floors()), part_.candidates[1]);
    const TileMask excused =
        options_.baseline == Baseline::kExcuses ? MeasureBaseline(tile) : TileMask{};
    const bool has_baseline = options_.baseline != Baseline::kNone;
    const UnitSums sums = Measure(tile, 0, floors());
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

  // What the fused pass found of a candidate. It has either every tile of a block or none.
  struct Fused {
    const ErrorMeter<T>* meter = nullptr;
    kernels::Units<T> units;
    alignas(64) T errors[kTileSize + 48];
  };

  static bool IsWhole(const Tile<T>& tile) {
    return tile.parts() == 1 && tile.as_stored() && tile.count() == tile.padded();
  }

  int Count(const TileMask& mask) const { return ops_.count_marked(mask.data()); }

  TileMask AtLeast(const Tile<T>& tile, T error) const {
    TileMask mask = {};
    if (largest_ >= error) ops_.mark_magnitude_at_least(errors_, tile.padded(), error, mask.data());
    return mask;
  }

  T Row::*own_scale() const {
    return options_.scale == Scale::kTypical ? &Row::typical : &Row::plain;
  }

  // Those that decide.
  const T* floors() const { return has_noise_ ? raised_floors_ : row_floors_; }

  void SetFloors(const Tile<T>& tile) {
    if (std::exchange(floors_offset_, tile.offset()) == tile.offset()) return;
    rows_ = scales_.Spread(tile, own_scale(), row_floors_);
    if (!has_noise_) return;
    const float* noise = scan_.block.floats(v1::ROLE_NOISE, tile.offset());
    std::array<float, kTileSize> padded;
    if (tile.count() < tile.padded()) {
      std::fill(std::copy_n(noise, tile.count(), padded.begin()), padded.end(), 0);
      noise = padded.data();
    }
    unit_ops_.raise_floors(row_floors_, noise, tile.padded(), Narrow<T>(options_.per_noise),
                           Narrow<T>(options_.least_scale), raised_floors_);
  }

  // Without the noise. They last until the next call.
  const T* FloorsOf(const Tile<T>& tile, T Row::*scale) {
    if (scale == own_scale() || !rows_.differ) return row_floors_;
    scales_.Spread(tile, scale, other_floors_);
    return other_floors_;
  }

  // Of the baseline. A row that has lost one element, as to an overflow, has often lost its small
  // ones too, and that does not show beside the large. So a whole tile goes at once. Good bits are
  // those of the golden, so they are counted before the noise raises its scale.
  bool HasGoodBits(const Tile<T>& tile) {
    if (tile.included(1) < tile.included(0)) return false;
    const ErrorMeter<T>* const meter = fused_[1].meter;
    if (meter != nullptr && meter->errors().max_abs < rows_.least * (kernels::kNoGoodBits / 2))
      return true;
    Measure(tile, 1, row_floors_);
    return largest_ < kernels::kNoGoodBits;
  }

  kernels::UnitsInput<T> InputFor(const Tile<T>& tile, int candidate, const T* floors) const {
    return {tile.bytes(OperandOf(candidate)), tile.bytes(kGolden), floors,
            scan_.plan.judged->part().grid, Narrow<T>(options_.atol)};
  }

  // Points errors_ at each error over its scale.
  kernels::Units<T> CountUnits(const Tile<T>& tile, int candidate, int part, const T* floors,
                               const TileMask* left_out) {
    if (fused_[candidate].meter != nullptr && floors == this->floors() && left_out == nullptr) {
      errors_ = fused_[candidate].errors;
      return fused_[candidate].units;
    }
    errors_ = other_errors_;
    kernels::UnitsInput<T> input = InputFor(tile, candidate, floors);
    if (count_bytes_[candidate] != nullptr && left_out == nullptr && IsWhole(tile))
      return count_bytes_[candidate](input, tile.padded(), other_errors_);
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
    return unit_ops_.count_units(input, tile.padded(), other_errors_);
  }

  // As CountUnits, and leaves the largest error in largest_.
  UnitSums Measure(const Tile<T>& tile, int candidate, const T* floors,
                   const TileMask* left_out = nullptr) {
    UnitSums sums;
    sums.count = tile.included(candidate);
    if (left_out != nullptr) sums.count -= Count(Without(*left_out, tile.excluded(candidate)));
    for (int part = 0; part < tile.parts(); ++part) {
      const kernels::Units<T> units = CountUnits(tile, candidate, part, floors, left_out);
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
    if (largest > all.worst.error && sums.count > 0) {
      const int place = scan_.plan.lean ? 0 : tile.Find(candidate, errors_, largest_);
      all.worst = tile.ElementAt(place, largest);
    }
  }

  // Returns the positions at which it has no good bits.
  TileMask MeasureBaseline(const Tile<T>& tile) {
    UnitSums sums = Measure(tile, 1, floors());
    TileMask lost = AtLeast(tile, kernels::kNoGoodBits);
    if (AnyMarked(lost)) {
      for (uint64_t& word : lost) word = std::popcount(word) >= kSpoilsWord ? ~uint64_t{0} : word;
      sums = Measure(tile, 1, floors(), &lost);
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
      sums = Measure(tile, 0, floors(), &excused);
    }
    Record(tile, 0, sums, part_.candidates[0]);
    const T earned = Narrow<T>(part_.candidates[1].worst.error * options_.unit);
    ForEachMarked(AtLeast(tile, std::max(least_mismatch_, earned)),
                  [&](int i) { return ++part_.levels[LevelOf(UnitsAt(i))], true; });
  }

  void AddSecondOpinion(const Tile<T>& tile, const UnitSums& plain) {
    part_.typical_squares +=
        rows_.differ ? Measure(tile, 0, FloorsOf(tile, &Row::typical)).squares : plain.squares;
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
  const bool has_noise_ = options_.per_noise > 0;
  std::array<kernels::UnitsFunction<T>, 2> count_bytes_ = {};
  std::array<kernels::MeasureWithUnits<T>, 2> fuse_bytes_ = {};
  kernels::MeasureWithUnits<T> fuse_decoded_ = nullptr;
  RowScales<T> scales_;
  UnitStats part_;
  T least_mismatch_;
  int floors_offset_ = -1;  // Of the tile that rows_ and the floors are for.
  kernels::SpreadRows<T> rows_ = {};
  // Of what was measured last.
  T largest_ = 0;
  const T* errors_ = nullptr;
  // The slack also staggers the buffers, as in Tile.
  alignas(64) T row_floors_[kTileSize + 80];
  alignas(64) T raised_floors_[kTileSize + 80];
  alignas(64) T other_floors_[kTileSize + 80];
  alignas(64) T other_errors_[kTileSize + 80];
  Fused fused_[2];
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
