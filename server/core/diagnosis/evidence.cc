#include "server/core/diagnosis/evidence.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "server/core/engine/tile.h"
#include "server/core/tensor/rounding.h"

namespace precision {
namespace {

constexpr size_t kMaxWrong = 512;
constexpr size_t kMaxFinite = 1024;

std::vector<double> Decode(const Dtype& dtype, std::string bytes, int count) {
  std::vector<double> values(DivideUp(count, 64) * 64);
  bytes.resize(values.size() * dtype.bytes());
  kernels::Ops<double>().decode(dtype.encoding, dtype.table.data(),
                                reinterpret_cast<const uint8_t*>(bytes.data()),
                                static_cast<int>(values.size()), values.data());
  values.resize(count);
  return values;
}

// Keeps one point of each stretch. Its place varies, so as not to fall into step with a pattern.
void Thin(std::vector<Point>& points, size_t keep) {
  if (points.size() <= keep) return;
  for (size_t i = 0; i < keep; ++i) {
    const size_t begin = i * points.size() / keep;
    const size_t length = (i + 1) * points.size() / keep - begin;
    points[i] = points[begin + (i * 2654435761U >> 7) % length];
  }
  points.resize(keep);
}

}  // namespace

double Point::error() const {
  const double error = std::abs(actual - golden);
  return std::isnan(error) ? INFINITY : error;
}

Evidence::Evidence(const ScanPlan& plan, const Dtype& dtype, const ScanResult& scan)
    : plan(plan), dtype(dtype), scan(scan) {
  if (plan.dtypes[kActual]->is_complex() || plan.dtypes[kGolden]->is_complex()) return;
  // Right elements in tiles with mismatches, and in tiles without.
  std::array<std::vector<Point>, 2> right;
  for (const bool clean : {false, true}) {
    for (const TileSample& sample : clean ? scan.stats.clean_tiles : scan.stats.failing_tiles) {
      const Tile& tile = tiles.emplace_back(
          Tile{&sample, Decode(*plan.dtypes[kActual], sample.actual, sample.count),
               Decode(*plan.dtypes[kGolden], sample.golden, sample.count)});
      for (int i = 0; i < sample.count; ++i) {
        if (IsMarked(sample.hidden, i)) continue;
        const Point point{tile.actual[i], tile.golden[i], static_cast<int>(tiles.size() - 1), i};
        (IsMarked(sample.mismatches, i) ? wrong : right[clean ? 1 : 0]).push_back(point);
        if (std::isfinite(point.error())) finite.push_back(point);
      }
    }
  }
  Thin(finite, kMaxFinite);
  const auto count = [&](std::vector<Point>& points, int64_t elements) {
    Thin(points, kMaxWrong);
    for (Point point : points) {
      point.weight = static_cast<double>(elements) / static_cast<double>(points.size());
      census.push_back(point);
    }
  };
  count(wrong, scan.map.total());
  count(right[0], scan.stats.failing_tile_elements - scan.map.total());
  count(right[1], scan.stats.visible(plan) - scan.stats.failing_tile_elements);
}

bool Evidence::MayBeTies() const {
  const Rounding rounding(dtype);
  return 4 * scan.map.total() < scan.stats.failing_tile_elements &&
         Share(wrong, [&](const Point& p) {
           return std::isfinite(p.error()) && p.error() <= rounding.Spacing(p.golden);
         }) > 0.5;
}

const uint8_t* Evidence::bytes(const Point& point, int operand) const {
  const TileSample& sample = *tiles[point.tile].sample;
  const std::string& all = operand == kActual ? sample.actual : sample.golden;
  return reinterpret_cast<const uint8_t*>(all.data()) +
         ptrdiff_t{point.offset} * plan.dtypes[operand]->bytes();
}

std::string OfMismatches(double share, const Evidence& evidence) {
  return fmt::format("{:.0f}% of {} sampled mismatches", 100 * share, evidence.wrong.size());
}

double Median(std::vector<double>& values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

std::string IndexNoun(const Evidence& evidence, const MismatchMap::Profile& profile) {
  const auto& profiles = evidence.scan.map.profiles();
  if (profiles.size() == 1) return "elements";
  if (&profile == &profiles.back()) return "columns";
  if (&profile == &profiles.back() - 1) return "rows";
  return fmt::format("axis-{} indices", profile.axis);
}

}  // namespace precision
