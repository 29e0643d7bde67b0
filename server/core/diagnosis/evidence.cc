#include "server/core/diagnosis/evidence.h"

#include <algorithm>
#include <array>
#include <memory>
#include <span>

#include "server/core/base/numbers.h"
#include "server/core/engine/tile.h"
#include "server/core/tensor/rounding.h"

namespace precision {
namespace {

constexpr uint32_t kMaxWrong = 512;
constexpr uint32_t kMaxFinite = 1024;

std::vector<double> Decode(const Dtype& dtype, std::string bytes, int count) {
  std::vector<double> values(DivideUp(count, 64) * 64);
  bytes.resize(values.size() * dtype.bytes());
  kernels::Ops<double>().decode(dtype.encoding, dtype.table.data(),
                                reinterpret_cast<const uint8_t*>(bytes.data()),
                                static_cast<int>(values.size()), values.data());
  values.resize(count);
  return values;
}

// Elements of the sampled tiles, of which only a few become points.
class Places {
 public:
  explicit Places(size_t most) : places_(std::make_unique_for_overwrite<uint32_t[]>(most + 1)) {}

  template <typename Wanted>
  void Add(size_t tile, int count, Wanted wanted) {
    uint32_t* next = places_.get() + count_;
    for (int offset = 0; offset < count; ++offset) {
      *next = static_cast<uint32_t>(tile) << kOffsetBits | offset;
      next += wanted(offset) ? 1 : 0;
    }
    count_ = static_cast<uint32_t>(next - places_.get());
  }

  // Keeps one of each stretch. Its place varies, so as not to fall into step with a pattern.
  std::vector<Point> Thin(const std::vector<Evidence::Tile>& tiles, uint32_t most) const {
    std::vector<Point> points(std::min(count_, most));
    for (uint32_t i = 0, begin = 0; i < points.size(); ++i) {
      const uint32_t end = (i + 1) * count_ / static_cast<uint32_t>(points.size());
      const uint64_t shift = uint64_t{i} * 2654435761U >> 7;
      const uint32_t place = places_[begin + shift % (end - begin)];
      Point& point = points[i];
      point.tile = static_cast<int>(place >> kOffsetBits);
      point.offset = static_cast<int>(place % (1U << kOffsetBits));
      point.actual = tiles[point.tile].actual[point.offset];
      point.golden = tiles[point.tile].golden[point.offset];
      begin = end;
    }
    return points;
  }

 private:
  static constexpr int kOffsetBits = 16;

  std::unique_ptr<uint32_t[]> places_;
  uint32_t count_ = 0;
};

}  // namespace

Evidence::Evidence(const ScanPlan& plan, const Dtype& dtype, const ScanResult& scan)
    : plan(plan), dtype(dtype), scan(scan) {
  if (plan.dtypes[kActual]->is_complex() || plan.dtypes[kGolden]->is_complex()) return;
  size_t sampled = 0;
  for (const auto* const samples : {&scan.stats.failing_tiles, &scan.stats.clean_tiles}) {
    for (const TileSample& sample : *samples) {
      tiles.push_back({&sample, Decode(*plan.dtypes[kActual], sample.actual, sample.count),
                       Decode(*plan.dtypes[kGolden], sample.golden, sample.count)});
      sampled += sample.count;
    }
  }
  Places mismatches(sampled);
  Places finites(sampled);
  // Right elements in tiles with mismatches, and in tiles without.
  std::array<Places, 2> rights = {Places(sampled), Places(sampled)};
  for (size_t at = 0; at < tiles.size(); ++at) {
    const Tile& tile = tiles[at];
    const TileSample& sample = *tile.sample;
    Places& right = rights[at < scan.stats.failing_tiles.size() ? 0 : 1];
    const auto is_finite = [a = tile.actual.data(), g = tile.golden.data()](int i) {
      return std::isfinite(a[i] - g[i]);
    };
    if (!AnyMarked(sample.hidden) && !AnyMarked(sample.mismatches)) {
      right.Add(at, sample.count, [](int) { return true; });
      finites.Add(at, sample.count, is_finite);
      continue;
    }
    const auto shown = [&](int i) { return !IsMarked(sample.hidden, i); };
    mismatches.Add(at, sample.count,
                   [&](int i) { return shown(i) && IsMarked(sample.mismatches, i); });
    right.Add(at, sample.count, [&](int i) { return shown(i) && !IsMarked(sample.mismatches, i); });
    finites.Add(at, sample.count, [&](int i) { return shown(i) && is_finite(i); });
  }
  finite = finites.Thin(tiles, kMaxFinite);
  const auto count = [&](const Places& places, int64_t elements) {
    std::vector<Point> points = places.Thin(tiles, kMaxWrong);
    const size_t first = census.size();
    census.insert(census.end(), points.begin(), points.end());
    for (Point& point : std::span(census).subspan(first))
      point.weight = static_cast<double>(elements) / static_cast<double>(points.size());
    return points;
  };
  wrong = count(mismatches, scan.map.total());
  count(rights[0], scan.stats.failing_tile_elements - scan.map.total());
  count(rights[1], scan.stats.visible(plan) - scan.stats.failing_tile_elements);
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

std::string OfAllMismatches(int64_t count, int64_t total) {
  return total == 1 ? "the one mismatch" : fmt::format("{} of the {} mismatches", count, total);
}

std::string OfMismatches(double share, const Evidence& evidence) {
  return fmt::format("{:.0f}% of {}", 100 * share,
                     Counted(std::ssize(evidence.wrong), "sampled mismatch"));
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
