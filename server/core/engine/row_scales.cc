#include "server/core/engine/row_scales.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace precision {
namespace {

constexpr int64_t kShortestRow = 32;
constexpr int kLongestSegment = 4096;
// A row's largest magnitudes are a mask's fill if they are this many times all the others,
constexpr int kDwarfs = 64;
// or this many for a positive value that is not repeated, which is more often a peak.
constexpr int kPeakDwarfs = 4096;
constexpr int kOverGeometricMean = 8;
constexpr int kLeastShareOfPlain = 256;

}  // namespace

void CutIntoRows(const Dims& shape, ScanPlan& plan) {
  plan.row_length = 1;
  for (size_t axis = shape.size(); axis-- > 0 && plan.row_length < kShortestRow;)
    plan.row_length *= shape[axis];
  plan.longest_segment = kLongestSegment;
}

template <typename T>
RowScales<T>::RowScales(const BlockScan& scan)
    : least_normal_(std::max(static_cast<T>(scan.plan.judged->least_normal()),
                             std::numeric_limits<T>::min())) {
  const Grid& grid = scan.grid;
  const BlockData& block = scan.block;
  const Dtype& dtype = *scan.plan.dtypes[kGolden];
  const Stretch segments = grid.SegmentsOf(block.number);
  const int64_t together = std::max<int64_t>(kernels::kTileSize / grid.row_length(), 1);
  alignas(64) T values[2][kLongestSegment + 64];
  rows_.reserve(segments.count);
  for (int64_t first = segments.first; first < segments.end(); first += together) {
    const Stretch batch{first, std::min(together, segments.end() - first)};
    const Stretch elements = grid.ElementsOf(batch);
    const uint8_t* const in = block.bytes[kGolden] + (elements.first - block.first) * dtype.bytes();
    const auto count = static_cast<int>(elements.count);
    if (dtype.is_complex()) {
      DecodeComplex(dtype, in, count, values[0], values[1]);
      ops_.modulus(values[0], values[1], Padded(count), values[0]);
    } else {
      DecodeNumbers(dtype, in, count, values[0]);
    }
    block.hidden.Fill(elements.first - block.first, count, std::numeric_limits<T>::infinity(),
                      values[0]);
    for (int64_t number = batch.first; number < batch.end(); ++number) {
      const Stretch row = grid.Segment(number);
      rows_.push_back(Measure(values[0] + (row.first - elements.first), static_cast<int>(row.count),
                              static_cast<int>(row.end() - block.first)));
    }
  }
}

// The magnitude from which the row's values are a mask's fill; infinite if it has none.
template <typename T>
T RowScales<T>::FillFrom(const T* row, int count, const kernels::Spread<T>& all) const {
  constexpr T kNone = std::numeric_limits<T>::infinity();
  const T top = all.reach();
  if (top / kDwarfs <= std::min({-all.least, all.greatest, all.geometric_mean})) return kNone;
  // Scores that were added to the fill leave it nearly, but not quite, one value.
  const kernels::Spread<T> rest = ops_.spread(row, count, -top / 2, top / 2, 0);
  if (rest.count == 0 || top / kDwarfs <= rest.reach()) return kNone;
  if (-all.least >= top / 2 || (rest.reach() > 0 && top / kPeakDwarfs > rest.reach()))
    return top / 2;
  const bool repeated = ops_.spread(row, count, top - top / 256, kNone, 0).count > 1;
  return repeated ? top / 2 : kNone;
}

template <typename T>
typename RowScales<T>::Row RowScales<T>::Measure(const T* row, int count, int end) const {
  constexpr T kInfinity = std::numeric_limits<T>::infinity();
  kernels::Spread<T> spread = ops_.spread(row, count, -kInfinity, kInfinity, 1);
  const T fill = FillFrom(row, count, spread);
  if (fill < kInfinity) spread = ops_.spread(row, count, -fill, fill, 1);
  const T size = spread.reach();
  if (size <= least_normal_) return {end, least_normal_, least_normal_};
  T scale = 1;
  if (size < 0x1p-40 || size > 0x1p40) {
    scale = ScaleFor(size);
    spread = ops_.spread(row, count, -fill, fill, scale);
  }
  const T plain = std::sqrt(spread.squares / spread.count) / scale;
  const T typical =
      std::clamp(kOverGeometricMean * spread.geometric_mean, plain / kLeastShareOfPlain, plain);
  return {end, std::max(plain, least_normal_), std::max(typical, least_normal_)};
}

template <typename T>
void RowScales<T>::Spread(const Tile<T>& tile, T Row::*scale, T* out) {
  while (rows_[first_].end <= tile.offset()) ++first_;
  has_outliers_ = false;
  int at = 0;
  for (size_t row = first_; at < tile.padded(); ++row) {
    const int end = row + 1 == rows_.size()
                        ? tile.padded()
                        : std::min(tile.padded(), rows_[row].end - tile.offset());
    ops_.fill(rows_[row].*scale, end - at, out + at);
    has_outliers_ = has_outliers_ || rows_[row].typical < rows_[row].plain;
    at = end;
  }
}

template class RowScales<float>;
template class RowScales<double>;

}  // namespace precision
