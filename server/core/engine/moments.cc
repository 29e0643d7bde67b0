#include "server/core/engine/moments.h"

#include <array>
#include <cmath>

#include "server/core/engine/meter.h"

namespace precision {
namespace {

// Of `count` values among `padded`, the rest of which are copies of the first.
template <typename T>
Moments MomentsOf(const T* a, const T* g, int count, int padded) {
  const kernels::TileOps<T>& ops = kernels::Ops<T>();
  double a_scale = 1;
  double g_scale = 1;
  kernels::ShiftedSums sums = ops.shifted_sums(a, g, padded, 1, 1);
  const auto in_range = [](double squares) { return squares > 0x1p-900 && std::isfinite(squares); };
  if (std::is_same_v<T, double> && !(in_range(sums.aa) && in_range(sums.gg))) {
    a_scale = ScaleFor(ops.max_magnitude(a, padded));
    g_scale = ScaleFor(ops.max_magnitude(g, padded));
    sums = ops.shifted_sums(a, g, padded, a_scale, g_scale);
  }
  const Wide sum_a = Wide{sums.a} / a_scale;
  const Wide sum_g = Wide{sums.g} / g_scale;
  const Wide shift_a = sum_a / count;
  const Wide shift_g = sum_g / count;
  return {.count = count,
          .mean_a = a[0] + shift_a,
          .mean_g = g[0] + shift_g,
          .aa = Wide{sums.aa} / a_scale / a_scale - sum_a * shift_a,
          .gg = Wide{sums.gg} / g_scale / g_scale - sum_g * shift_g,
          .ag = Wide{sums.ag} / a_scale / g_scale - sum_a * shift_g};
}

// A large value is counted apart from those far below it, which shows a mask's fill.
template <typename T>
void CountMagnitudes(const Tile<T>& tile, std::map<int, int64_t>& magnitudes) {
  const kernels::TileOps<T>& ops = kernels::Ops<T>();
  const T largest = ops.max_magnitude(tile.size(0), tile.padded());
  if (largest == 0 || !std::isfinite(largest)) return;
  int count = tile.included(0);
  if (largest >= kLeastFill) {
    const kernels::Spread<T> rest =
        ops.spread(tile.size(0), tile.padded(), -largest / 16, largest / 16, 0);
    const int others = rest.count - (tile.padded() - count);
    if (rest.reach() > 0) magnitudes[std::ilogb(rest.reach()) + 1] += others;
    count -= others;
  }
  magnitudes[std::ilogb(largest) + 1] += count;
}

template <typename T>
void AddMoments(const Tile<T>& tile, MomentStats& stats) {
  const int count = tile.included(0);
  if (count == 0) return;
  CountMagnitudes(tile, stats.golden_magnitudes);
  int first = 0;
  while (IsMarked(tile.excluded(0), first)) ++first;
  for (int part = 0; part < tile.parts(); ++part) {
    std::array sides = {tile.value(0, part), tile.golden(0, part)};
    alignas(64) T filled[2][kernels::kTileSize];
    for (int side = 0; side < 2 && count < tile.padded(); ++side) {
      kernels::Ops<T>().blank(sides[side], tile.excluded(0).data(), tile.padded(),
                              sides[side][first], filled[side]);
      sides[side] = filled[side];
    }
    stats.moments.Merge(MomentsOf(sides[0], sides[1], count, tile.padded()));
  }
}

template <typename T>
class MomentPass final : public BlockPass<T> {
 public:
  MomentPass(MomentStats& total, const BlockScan& /*scan*/) : total_(total) {}

  void Add(TileScan<T>& scan) override { AddMoments(scan.tile, part_); }
  Reducer::Merge Finish() override { return MergeInto(total_, std::move(part_)); }

 private:
  MomentStats& total_;
  MomentStats part_;
};

}  // namespace

// The pairwise update of Chan, Golub and LeVeque.
void Moments::Merge(const Moments& other) {
  if (count == 0)
    *this = other;
  else if (other.count > 0) {
    const Wide share = static_cast<Wide>(other.count) / (count + other.count);
    const Wide delta_a = other.mean_a - mean_a;
    const Wide delta_g = other.mean_g - mean_g;
    aa += other.aa + delta_a * delta_a * count * share;
    gg += other.gg + delta_g * delta_g * count * share;
    ag += other.ag + delta_a * delta_g * count * share;
    mean_a += delta_a * share;
    mean_g += delta_g * share;
    count += other.count;
  }
}

void MomentStats::Merge(const MomentStats& next) {
  moments.Merge(next.moments);
  for (const auto& [power, count] : next.golden_magnitudes) golden_magnitudes[power] += count;
}

std::shared_ptr<const MomentStats> MeasureMoments(ScanPlan& plan) {
  return AddMeter<MomentPass>(plan, MomentStats());
}

}  // namespace precision
