#include "server/core/engine/row_scales.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace precision {
namespace {

constexpr int64_t kShortestRow = 32;
// A positive value that is not repeated is more often a peak than a fill, and so must dwarf the
// others by more.
constexpr int kPeakDwarfs = 4096;

using kernels::kDwarfs;
using kernels::kLongestSegment;

}  // namespace

void CutIntoRows(const Dims& shape, ScanPlan& plan) {
  plan.row_length = 1;
  for (size_t axis = shape.size(); axis-- > 0 && plan.row_length < kShortestRow;)
    plan.row_length *= shape[axis];
  plan.longest_segment = kLongestSegment;
}

template <typename T>
RowScales<T>::RowScales(const BlockScan& scan, bool wants_typical)
    : scan_(scan),
      segments_(scan.grid.SegmentsOf(scan.block.number)),
      least_normal_(std::max(static_cast<T>(scan.plan.judged->least_normal()),
                             std::numeric_limits<T>::min())),
      wants_typical_(wants_typical),
      rows_(std::make_unique_for_overwrite<Row[]>(segments_.count)) {
  const Dtype& dtype = *scan.plan.dtypes[kGolden];
  if (!dtype.is_complex() && scan.block.hidden.count() == 0)
    scale_bytes_ = unit_ops_.find_scale_rows(dtype.encoding);
}

template <typename T>
void RowScales<T>::Decode(int first, int count, T* values) const {
  const Dtype& dtype = *scan_.plan.dtypes[kGolden];
  const uint8_t* const in = scan_.block.bytes[kGolden] + ptrdiff_t{first} * dtype.bytes();
  if (dtype.is_complex()) {
    alignas(64) T imaginary[kLongestSegment + 64];
    DecodeComplex(dtype, in, count, values, imaginary);
    ops_.modulus(values, imaginary, Padded(count), values);
  } else {
    DecodeNumbers(dtype, in, count, values);
  }
  scan_.block.hidden.Fill(first, count, std::numeric_limits<T>::infinity(), values);
  std::fill_n(values + Padded(count), 16, T{0});
}

template <typename T>
void RowScales<T>::MeasureNextRows() {
  const auto length = static_cast<int>(scan_.grid.Segment(segments_.first + measured_rows_).count);
  const int together = std::clamp(2 * kernels::kTileSize / length, 1, kernels::kRowsAtOnce);
  const int count = std::min(together, static_cast<int>(segments_.count) - measured_rows_);
  const int first = measured_end_;
  Row* const rows = &rows_[measured_rows_];
  for (int row = 0; row < count; ++row) rows[row].end = measured_end_ += length;
  measured_rows_ += count;
  if (measured_rows_ == segments_.count)
    rows[count - 1].end = measured_end_ = Padded(measured_end_);

  const int elements = count * length;
  if (scale_bytes_ != nullptr && (length % 16 == 0 || first + elements + 16 <= scan_.block.count)) {
    const ptrdiff_t skipped = ptrdiff_t{first} * scan_.plan.dtypes[kGolden]->bytes();
    if (scale_bytes_(
            {scan_.block.bytes[kGolden] + skipped, length, count, least_normal_, wants_typical_},
            rows) == 0)
      return;
    // Unusual rows come in crowds.
    scale_bytes_ = nullptr;
  }
  alignas(64) T values[kLongestSegment + 80];
  Decode(first, elements, values);
  for (uint32_t unusual = unit_ops_.scale_rows(
           {AsBytes(values), length, count, least_normal_, wants_typical_}, rows);
       unusual != 0; unusual &= unusual - 1) {
    const int row = std::countr_zero(unusual);
    MeasureUnusual(values + row * length, length, rows[row]);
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
void RowScales<T>::MeasureUnusual(const T* row, int count, Row& scales) const {
  constexpr T kInfinity = std::numeric_limits<T>::infinity();
  kernels::Spread<T> spread = ops_.spread(row, count, -kInfinity, kInfinity, 0);
  const T fill = FillFrom(row, count, spread);
  if (fill < kInfinity) spread = ops_.spread(row, count, -fill, fill, 1);
  const T size = spread.reach();
  if (size <= least_normal_) return scales.Set(0, 0, least_normal_);
  T scale = 1;
  if (fill == kInfinity || size < 0x1p-40 || size > 0x1p40) {
    scale = ScaleFor(size);
    spread = ops_.spread(row, count, -fill, fill, scale);
  }
  scales.Set(std::sqrt(spread.squares / spread.count) / scale, spread.geometric_mean,
             least_normal_);
}

template <typename T>
kernels::SpreadRows<T> RowScales<T>::Spread(const Tile<T>& tile, T Row::*scale, T* out) {
  while (measured_end_ < tile.offset() + tile.padded()) MeasureNextRows();
  while (rows_[first_].end <= tile.offset()) ++first_;
  return unit_ops_.spread_scales(&rows_[first_], scale, tile.offset(), tile.padded(), out);
}

template class RowScales<float>;
template class RowScales<double>;

}  // namespace precision
