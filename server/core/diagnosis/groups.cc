// Errors that the elements of a row, a column or a block share. An element's error is predicted
// from other members of its group, never from itself, so that a small group proves nothing.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "server/core/base/numbers.h"
#include "server/core/diagnosis/evidence.h"

namespace precision {
namespace {

constexpr size_t kProbes = 96;
constexpr size_t kPeers = 7;
constexpr int kLeastTried = 24;

// Elements are in one group if they agree in index / run % count.
struct Grouping {
  int64_t run;
  int64_t count;
  std::string name;
};

// Every stretch of axes, with those of the fewest groups first.
std::vector<Grouping> ByAxes(const Evidence& evidence) {
  const auto& axes = evidence.scan.map.profiles();
  std::vector<Grouping> all;
  int64_t run = 1;
  for (size_t last = axes.size(); last-- > 0; run *= axes[last].extent) {
    int64_t count = 1;
    for (size_t first = last + 1; first-- > 0;) {
      count *= axes[first].extent;
      if (first == 0 && run == 1) continue;
      all.push_back({run, count,
                     first == 0 && last + 2 == axes.size() ? "row"
                     : first == last && run == 1           ? "column"
                     : first == last ? fmt::format("index of axis {}", axes[last].axis)
                                     : fmt::format("position in axes {} to {}", axes[first].axis,
                                                   axes[last].axis)});
    }
  }
  std::ranges::stable_sort(all, {}, &Grouping::count);
  return all;
}

// Others of the point's group. Their goldens differ from its own, as alike values err alike.
std::vector<Point> Peers(const Evidence& evidence, const Point& point, const Grouping& grouping) {
  const int64_t period = grouping.run * grouping.count;
  const int64_t start = evidence.index(point) % period / grouping.run * grouping.run;
  std::vector<Point> peers;
  // Each round takes another member from each tile, starting with the tiles after the point's.
  for (size_t round = 1; round <= 2 * kPeers && peers.size() < kPeers; ++round) {
    for (size_t t = 1; t <= evidence.tiles.size() && peers.size() < kPeers; ++t) {
      const Evidence::Tile& tile = evidence.tiles[(point.tile + t) % evidence.tiles.size()];
      const int64_t size = std::ssize(tile.golden);
      int64_t from = start - tile.sample->first % period;
      if (from + grouping.run <= 0) from += period;
      if (from >= size) continue;
      from += static_cast<int64_t>(round * 7) % DivideUp(size - from, period) * period;
      const int64_t to = std::min(from + grouping.run, size);
      from = std::max<int64_t>(from, 0);
      const auto offset = static_cast<int>(
          from + static_cast<int64_t>((round + point.offset) * 2654435761U >> 7) % (to - from));
      const Point peer{tile.actual[offset], tile.golden[offset],
                       static_cast<int>(&tile - evidence.tiles.data()), offset};
      const auto same = [&](const Point& p) { return p.tile == peer.tile && p.offset == offset; };
      if (std::isfinite(peer.error()) && peer.golden != 0 && std::ranges::none_of(peers, same) &&
          std::abs(peer.golden - point.golden) > std::abs(point.golden) / 8)
        peers.push_back(peer);
    }
  }
  return peers;
}

struct Shared {
  std::string group;
  double explained;
  double least;
  double greatest;
};

// The first grouping under which actual = predict(golden, the peers' estimate) for most errors.
template <typename Estimate, typename Predict>
std::optional<Shared> FindShared(const Evidence& evidence, const std::vector<Grouping>& groupings,
                                 Estimate estimate, Predict predict) {
  std::vector<Point> errors;
  std::ranges::copy_if(evidence.wrong.empty() ? evidence.finite : evidence.wrong,
                       std::back_inserter(errors),
                       [](const Point& p) { return p.error() > 0 && std::isfinite(p.error()); });
  const size_t probes = std::min(kProbes, errors.size());
  for (const Grouping& grouping : groupings) {
    std::vector<double> values;
    int tried = 0;
    for (size_t probe = 0; probe < probes && 4 * (tried - values.size()) <= probes; ++probe) {
      const Point& point = errors[probe * errors.size() / probes];
      std::vector<double> estimates;
      for (const Point& peer : Peers(evidence, point, grouping))
        estimates.push_back(estimate(peer));
      if (estimates.empty()) continue;
      ++tried;
      const double value = Median(estimates);
      if (std::abs(point.actual - predict(point.golden, value)) <= point.error() / 4)
        values.push_back(value);
    }
    if (tried < kLeastTried || 20 * std::ssize(values) < int64_t{17} * tried) continue;
    const auto [least, greatest] = std::ranges::minmax(values);
    return Shared{grouping.name, 100.0 * static_cast<double>(values.size()) / tried, least,
                  greatest};
  }
  return std::nullopt;
}

std::string RangeOf(const Shared& shared) {
  if (shared.least == shared.greatest) return Brief(shared.least + 0.0);
  const auto [least, greatest] = BriefApart(shared.least, shared.greatest);
  return fmt::format("from {} to {}", least, greatest);
}

}  // namespace

MaybeCause Broadcast(const Evidence& evidence) {
  const auto shared = FindShared(
      evidence, ByAxes(evidence), [](const Point& p) { return p.actual - p.golden; },
      std::plus<>());
  if (!shared) return std::nullopt;
  return Cause{
      "broadcast",
      fmt::format("each {} is off by one amount throughout ({}), which accounts for {:.0f}% of the "
                  "sampled errors: look for a bias that is left out or added twice",
                  shared->group, RangeOf(*shared), shared->explained)};
}

MaybeCause SliceScale(const Evidence& evidence) {
  std::vector<Grouping> groupings = ByAxes(evidence);
  const int64_t columns = evidence.scan.map.profiles().back().extent;
  for (int64_t run = 256; run >= 16; run /= 2) {
    if (columns > run && columns % run == 0) {
      groupings.push_back({run, ElementCount(evidence.plan.shape) / run,
                           fmt::format("block of {} elements in a row", run)});
    }
  }
  const auto shared = FindShared(
      evidence, groupings, [](const Point& p) { return p.actual / p.golden; }, std::multiplies<>());
  if (!shared) return std::nullopt;
  return Cause{
      "slice_scale",
      fmt::format("each wrong {} is the golden times a factor of its own ({}), which accounts for "
                  "{:.0f}% of the sampled errors: look at the normaliser or the scales",
                  shared->group, RangeOf(*shared), shared->explained)};
}

}  // namespace precision
