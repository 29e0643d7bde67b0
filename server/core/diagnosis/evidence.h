// What the search for causes has to go on, and its families of causes.
#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/core/engine/element_scan.h"

namespace precision {

// One sampled element.
struct Point {
  double actual = 0;
  double golden = 0;
  int tile = 0;       // In Evidence::tiles.
  int offset = 0;     // In that tile.
  double weight = 1;  // How many of the tensor's elements it stands for.

  // Infinite if either value is not finite.
  double error() const {
    const double error = std::abs(actual - golden);
    return std::isnan(error) ? INFINITY : error;
  }
};

struct Evidence {
  struct Tile {
    const TileSample* sample;
    std::vector<double> actual;
    std::vector<double> golden;
  };

  Evidence(const ScanPlan& plan, const Dtype& dtype, const ScanResult& scan);

  const uint8_t* bytes(const Point& point, int operand) const;
  int64_t index(const Point& point) const { return tiles[point.tile].sample->first + point.offset; }
  // Whether the mismatches may be no more than ties that were rounded the other way.
  bool MayBeTies() const;

  const ScanPlan& plan;
  const Dtype& dtype;  // The one that the output is judged as.
  const ScanResult& scan;
  // These are empty for complex tensors.
  std::vector<Tile> tiles;
  std::vector<Point> wrong;   // Mismatches, thinned evenly to a few hundred.
  std::vector<Point> finite;  // Elements finite on both sides, right or wrong, thinned likewise.
  std::vector<Point> census;  // Weighted to stand for the whole tensor.
};

struct Cause {
  std::string_view kind;
  std::string evidence;
};
using MaybeCause = std::optional<Cause>;

// The share of `points` that satisfy `holds`; 0 of none.
template <typename Predicate>
double Share(const std::vector<Point>& points, Predicate holds) {
  size_t count = 0;
  for (const Point& point : points) count += holds(point) ? 1 : 0;
  return points.empty() ? 0 : static_cast<double>(count) / static_cast<double>(points.size());
}

// "3 of the 4 mismatches".
std::string OfAllMismatches(int64_t count, int64_t total);
// "97% of 256 sampled mismatches".
std::string OfMismatches(double share, const Evidence& evidence);

// Reorders `values`, of which there is at least one.
double Median(std::vector<double>& values);

// The number format: representation.cc.
MaybeCause WrongDtype(const Evidence& evidence);
MaybeCause Overflow(const Evidence& evidence);
MaybeCause Flushed(const Evidence& evidence);
MaybeCause LowPrecision(const Evidence& evidence);
MaybeCause Truncated(const Evidence& evidence);

// How the values relate to the golden's: relation.cc. `place` is the pattern in space that the
// mismatches follow, if any.
MaybeCause Unwritten(const Evidence& evidence, const MaybeCause& place);
MaybeCause ScaleOrOffset(const Evidence& evidence);
MaybeCause MissingTerms(const Evidence& evidence);

// Values in the wrong places: order.cc.
MaybeCause ShiftedOrSwapped(const Evidence& evidence);
MaybeCause Permuted(const Evidence& evidence);

// An error that the elements of a row, column or block share: groups.cc.
MaybeCause Broadcast(const Evidence& evidence);
MaybeCause SliceScale(const Evidence& evidence);

// The usual mistakes of a quantiser: codes.cc.
MaybeCause WrongCodes(const Evidence& evidence);

// Where the mismatches lie: region.cc, and a file for each of the others.
MaybeCause TailOrBlock(const Evidence& evidence);
MaybeCause Periodic(const Evidence& evidence);
MaybeCause Trend(const Evidence& evidence);
MaybeCause Slices(const Evidence& evidence);

// What the indices along an axis are called: "columns", "rows" or "indices of axis 1".
std::string IndexNoun(const Evidence& evidence, const MismatchMap::Profile& profile);

}  // namespace precision
