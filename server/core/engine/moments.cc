#include "server/core/engine/moments.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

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
    if (const T size = std::max(-rest.least, rest.greatest); size > 0)
      magnitudes[std::ilogb(size) + 1] += others;
    count -= others;
  }
  magnitudes[std::ilogb(largest) + 1] += count;
}

}  // namespace

template <typename T>
void AddMoments(const Tile<T>& tile, Stats& stats) {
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

template void AddMoments(const Tile<float>& tile, Stats& stats);
template void AddMoments(const Tile<double>& tile, Stats& stats);

}  // namespace precision
