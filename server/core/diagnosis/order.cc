// Causes that leave the right values in the wrong places.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "server/core/diagnosis/evidence.h"
#include "server/core/tensor/rounding.h"

namespace precision {
namespace {

constexpr int kMaxShift = 32;

MaybeCause Swapped(const Evidence& evidence) {
  for (int distance = 1; distance <= kMaxShift && evidence.wrong.size() >= 2; ++distance) {
    int misses = 0;
    for (const Point& point : evidence.wrong) {
      const Evidence::Tile& tile = evidence.tiles[point.tile];
      const auto traded_with = [&](int other) {
        return other >= 0 && other < std::ssize(tile.golden) &&
               std::abs(point.actual - tile.golden[other]) < point.error() / 16 &&
               std::abs(tile.actual[other] - point.golden) < point.error() / 16;
      };
      if (!traded_with(point.offset - distance) && !traded_with(point.offset + distance) &&
          5 * ++misses > std::ssize(evidence.wrong))
        break;
    }
    if (5 * misses > std::ssize(evidence.wrong)) continue;
    const double share = 1 - misses / static_cast<double>(evidence.wrong.size());
    return Cause{"permuted",
                 fmt::format("{} have changed places with {}", OfMismatches(share, evidence),
                             distance == 1 ? "their neighbour"
                                           : fmt::format("the element {} away", distance))};
  }
  return std::nullopt;
}

}  // namespace

MaybeCause ShiftedOrSwapped(const Evidence& evidence) {
  // Half of a swap is a shift.
  if (MaybeCause swapped = Swapped(evidence)) return swapped;
  // A moved value is still rounded.
  const Rounding rounding(evidence.dtype);
  std::vector<double> slack;
  for (const Point& point : evidence.wrong) {
    const double step = std::isfinite(point.error()) ? rounding.Spacing(point.actual) : 0;
    slack.push_back(std::clamp(step, point.error() / 16, point.error() / 4));
  }
  std::vector<double> shares;
  int best_shift = 0;
  double best = 0;
  for (int distance = 1; distance <= kMaxShift; ++distance) {
    for (const int shift : {distance, -distance}) {
      int tried = 0;
      int matched = 0;
      for (const Point& point : evidence.wrong) {
        const std::vector<double>& golden = evidence.tiles[point.tile].golden;
        const int from = point.offset - shift;
        if (from < 0 || from >= std::ssize(golden)) continue;
        ++tried;
        matched +=
            std::abs(point.actual - golden[from]) < slack[&point - evidence.wrong.data()] ? 1 : 0;
        if (tried == 64 && matched < 16) break;
      }
      shares.push_back(tried < 12 ? 0 : static_cast<double>(matched) / tried);
      if (shares.back() > best) {
        best = shares.back();
        best_shift = shift;
      }
    }
  }
  // With few distinct values, any shift matches often.
  if (best < 0.6 || Median(shares) > 0.25) return std::nullopt;
  return Cause{"shifted",
               fmt::format("actual[i] = golden[i {} {}] for {}", best_shift > 0 ? '-' : '+',
                           std::abs(best_shift), OfMismatches(best, evidence))};
}

MaybeCause Permuted(const Evidence& evidence) {
  const Stats& stats = evidence.scan.stats;
  if (stats.mismatches.count < 16 || evidence.tiles.empty()) return std::nullopt;
  // For unrelated errors, each sum over the root of its squares is about standard normal.
  double largest = 0;
  for (size_t f = 0; f < stats.order_free.sum.size(); ++f) {
    const double squares = stats.order_free.squares[f];
    const double z = std::abs(stats.order_free.sum[f]) / std::sqrt(squares);
    if (!std::isfinite(squares) || !(z < 0.05)) return std::nullopt;
    largest = std::max(largest, z);
  }
  return Cause{
      "permuted",
      fmt::format("{} elements differ, yet the sums of the values, their magnitudes and "
                  "their squares agree to {:.2g}% of what chance would give: the right values "
                  "in another order, as from a transpose or a layout",
                  stats.mismatches.count, 100 * largest)};
}

}  // namespace precision
