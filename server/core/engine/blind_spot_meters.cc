#include "server/core/engine/blind_spot_meters.h"

#include <algorithm>
#include <cmath>

#include "server/core/engine/meter.h"

namespace precision {
namespace {

// Values that lie further apart have no one size.
constexpr double kWidestRatio = 16;

template <typename T>
class RangePass final : public BlockPass<T> {
 public:
  RangePass(GoldenRange& total, const BlockScan& /*scan*/) : total_(total), part_{total.widest} {}

  void Add(TileScan<T>& scan) override {
    const Tile<T>& tile = scan.tile;
    const int count = tile.included(0);
    if (part_.wide || count == 0) return;
    const kernels::TileOps<T>& ops = kernels::Ops<T>();
    const T* values = tile.golden(0);
    int first = 0;
    while (IsMarked(tile.excluded(0), first)) ++first;
    const T model = values[first];
    part_.wide = !std::isnormal(model);
    if (part_.wide) return;
    alignas(64) T filled[kernels::kTileSize];
    if (count < tile.padded()) {
      ops.blank(values, tile.excluded(0).data(), tile.padded(), model, filled);
      values = filled;
    }
    const kernels::Range<T> range = ops.range(values, tile.padded());
    const double size = std::abs(model);
    const Wide shift = Wide{range.sum} / count;
    part_.Merge({.negative = model < 0,
                 .count = count,
                 .least = size * range.least,
                 .greatest = size * range.greatest,
                 .mean = size * (1 + shift),
                 .deviation_squares = (range.squares - range.sum * shift) * size * size});
  }

  Reducer::Merge Finish() override { return MergeInto(total_, GoldenRange(part_)); }

 private:
  GoldenRange& total_;
  GoldenRange part_;
};

template <typename T>
class LostValuePass final : public BlockPass<T> {
 public:
  LostValuePass(LostValues& total, const BlockScan& scan)
      : total_(total),
        // A code that is one step off has lost nothing.
        least_(scan.plan.judged->is_integral()
                   ? 4
                   : std::max(static_cast<T>(scan.plan.judged->least_normal()),
                              std::numeric_limits<T>::min())),
        has_baseline_(scan.plan.candidates() == 2),
        mismatches_fail_(scan.plan.rule.decides && scan.plan.rule.budget == 0 && !has_baseline_) {}

  void Add(TileScan<T>& scan) override {
    const Tile<T>& tile = scan.tile;
    if (scan.errors == nullptr) return;
    const kernels::Errors<T>& errors = scan.errors->errors();
    constexpr int kMany = 32;
    const int many = std::clamp(tile.included(0) / 4, 1, kMany);
    // An epsilon in the divisor makes the relative error of a tiny value seem less.
    constexpr T kSuspect = 0.25;
    if (errors.far_off < many && errors.small_errors < many &&
        (errors.max_rel < kSuspect || errors.sum_rel < kSuspect * many ||
         ops_.count_at_least(scan.errors->relative_errors(), tile.padded(), kSuspect) < many))
      return;
    if (mismatches_fail_ && AnyMarked(scan.mismatches)) return;
    TileMask lost = {};
    const T largest =
        ops_.mark_lost(tile.difference(0), tile.size(0), tile.padded(), least_, lost.data());
    const int count = ops_.count_marked(lost.data());
    if (count < many) return;
    TileMask theirs = {};
    if (has_baseline_)
      ops_.mark_lost(tile.difference(1), tile.size(1), tile.padded(), least_, theirs.data());
    LostValues::Tally& tally =
        part_.tallies[{std::ilogb(largest), 2 * ops_.count_marked(theirs.data()) >= count}];
    tally.elements.Merge(MarkedSpan::Of(tile, lost));
    // Noise loses values here and there, and a fault loses neighbours. Zeros and fills part none.
    int run = 0;
    int runs_of_eight = 0;
    for (int i = 0; i < tile.padded(); ++i) {
      if ((lost[i / 64] >> (i % 64) & 1) != 0) {
        runs_of_eight += ++run >= 8 ? 1 : 0;
      } else if (const T size = std::abs(tile.size(0)[i]); size >= least_ && size < kLeastFill) {
        run = 0;
      }
    }
    tally.runs += 16 * runs_of_eight >= count ? 1 : 0;
  }

  Reducer::Merge Finish() override { return MergeInto(total_, std::move(part_)); }

 private:
  LostValues& total_;
  const kernels::TileOps<T>& ops_ = kernels::Ops<T>();
  const T least_;
  const bool has_baseline_;
  const bool mismatches_fail_;
  LostValues part_;
};

}  // namespace

void GoldenRange::Merge(const GoldenRange& next) {
  wide = wide || next.wide || (count > 0 && next.count > 0 && negative != next.negative);
  if (wide || next.count == 0) return;
  negative = next.negative;
  least = std::min(least, next.least);
  greatest = std::max(greatest, next.greatest);
  const Wide share = static_cast<Wide>(next.count) / (count + next.count);
  deviation_squares +=
      next.deviation_squares + (next.mean - mean) * (next.mean - mean) * count * share;
  mean += (next.mean - mean) * share;
  count += next.count;
  wide = !(greatest <= kWidestRatio * least &&
           greatest - least <= 2 * (widest.atol + widest.rtol * greatest));
}

void LostValues::Merge(const LostValues& next) {
  for (const auto& [kind, tally] : next.tallies) tallies[kind].Merge(tally);
}

std::shared_ptr<const GoldenRange> MeasureGoldenRange(ScanPlan& plan,
                                                      const kernels::Bound<double>& widest) {
  return AddMeter<RangePass>(plan, GoldenRange{widest});
}

std::shared_ptr<const LostValues> MeasureLostValues(ScanPlan& plan) {
  return AddMeter<LostValuePass>(plan, LostValues());
}

}  // namespace precision
