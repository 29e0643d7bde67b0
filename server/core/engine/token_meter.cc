#include "server/core/engine/token_meter.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "server/core/engine/meter.h"

namespace precision {
namespace {

constexpr int64_t kMaxColumns = 4096;

template <typename Item>
void Offer(const Item& item, double Item::*score, size_t keep, std::vector<Item>& worst) {
  if (worst.size() == keep && item.*score <= worst.back().*score) return;
  if (worst.size() == keep) worst.pop_back();
  worst.insert(std::ranges::upper_bound(worst, item.*score, std::greater(), score), item);
}

void Close(int64_t index, const TokenRatios::Sums& sums, TokenRatios& ratios) {
  if (sums.count > 0)
    Offer({index, sums.ratio()}, &TokenRatios::Sequence::ratio, ratios.keep, ratios.sequences);
}

template <typename T>
class TokenPass final : public BlockPass<T> {
 public:
  TokenPass(TokenRatios& total, const BlockScan& scan)
      : total_(total),
        scan_(scan),
        segments_(scan.grid.SegmentsOf(scan.block.number)),
        length_(static_cast<int>(scan.block.count / segments_.count)),
        part_{.keep = total.keep},
        errors_(length_ + 16),
        counts_(length_ + 1) {}

  void Add(TileScan<T>& scan) override {
    const Tile<T>& tile = scan.tile;
    const T* const d = tile.difference(0);
    double largest = 0;
    for (int at = 0; at < tile.count();) {
      const int row = (tile.offset() + at) / length_;
      const int column = (tile.offset() + at) % length_;
      const int count = std::min(tile.count() - at, length_ - column);
      if (row != row_)
        Close(segments_.first + std::exchange(row_, row), std::exchange(sums_, {}), part_);
      const Sums sums = Sum(d + at, count, &errors_[column]);
      const int excluded = CountMarked(tile.excluded(0), at, count);
      const TokenRatios::Sums run{count - excluded, sums.excess};
      sums_.Add(run);
      part_.all.Add(run);
      part_.k3 += sums.k3;
      largest = std::max(largest, sums.largest);
      CountColumns(tile.excluded(0), at, count, excluded, column);
      at += count;
    }
    part_.zeros_excess += Sum(tile.golden(0), tile.padded(), nullptr).excess;
    for (const int side : {0, 1}) {
      part_.greatest[side] = std::max<double>(
          part_.greatest[side],
          ops_.greatest(side == 0 ? tile.value(0) : tile.golden(0), tile.padded()));
    }
    ListTokens(tile, largest);
  }

  Reducer::Merge Finish() override {
    const int64_t parts = scan_.grid.parts();
    if (parts == 1) Close(segments_.first + row_, sums_, part_);
    const int64_t start = scan_.block.first % scan_.grid.row_length();
    const int64_t first = start / total_.column_width;
    part_.columns.resize((start + length_ - 1) / total_.column_width + 1 - first);
    int64_t count = 0;
    for (int i = 0; i < length_; ++i) {
      TokenRatios::Column& column = part_.columns[(start + i) / total_.column_width - first];
      column.count += count += counts_[i];
      column.error += errors_[i];
    }
    return [&total = total_, part = std::move(part_), first, parts, segment = segments_.first] {
      total.all.Add(part.all);
      total.k3 += part.k3;
      total.zeros_excess += part.zeros_excess;
      for (const int side : {0, 1})
        total.greatest[side] = std::max(total.greatest[side], part.greatest[side]);
      for (const Element& token : part.tokens)
        Offer(token, &Element::error, total.keep, total.tokens);
      for (const TokenRatios::Sequence& sequence : part.sequences)
        Offer(sequence, &TokenRatios::Sequence::ratio, total.keep, total.sequences);
      for (int64_t i = 0; i < std::ssize(part.columns); ++i) {
        total.columns[first + i].count += part.columns[i].count;
        total.columns[first + i].error += part.columns[i].error;
      }
      if (parts > 1) total.open.Add(part.all);
      if (parts > 1 && (segment + 1) % parts == 0)
        Close(segment / parts, std::exchange(total.open, {}), total);
      return OkStatus();
    };
  }

 private:
  struct Sums {
    Wide excess;
    Wide k3;
    double largest;
  };

  Sums Sum(const T* logs, int count, T* columns) const {
    const kernels::RatioSums quick = ops_.ratio_sums(logs, count, columns);
    if (quick.largest <= kernels::kMaxLogRatio) return {quick.excess, quick.k3, quick.largest};
    Sums sums{0, 0, quick.largest};
    for (int i = 0; i < count; ++i) {
      const double d = logs[i];
      sums.excess += std::expm1(std::abs(d));
      sums.k3 += std::isinf(d) ? INFINITY : std::expm1(d) - d;
    }
    return sums;
  }

  // counts_ holds the steps from each column's count to the next.
  void CountColumns(const TileMask& excluded, int at, int count, int left_out, int column) {
    ++counts_[column];
    --counts_[column + count];
    for (int i = 0; left_out > 0 && i < count; ++i) {
      const int out = IsMarked(excluded, at + i) ? 1 : 0;
      counts_[column + i] -= out;
      counts_[column + i + 1] += out;
    }
  }

  void ListTokens(const Tile<T>& tile, double largest) {
    const auto least = [&] {
      return part_.tokens.size() < part_.keep ? 0 : part_.tokens.back().error;
    };
    if (largest <= least()) return;
    const T* const d = tile.difference(0);
    TileMask large = {};
    ops_.mark_magnitude_at_least(d, tile.padded(), static_cast<T>(least()), large.data());
    ForEachMarked(large, [&](int i) {
      if (std::abs(d[i]) > least())
        Offer(tile.ElementAt(i, std::abs(d[i])), &Element::error, part_.keep, part_.tokens);
      return true;
    });
  }

  TokenRatios& total_;
  const BlockScan& scan_;
  const kernels::TileOps<T>& ops_ = kernels::Ops<T>();
  const Stretch segments_;
  const int length_;  // Of a segment.
  TokenRatios part_;
  std::vector<T> errors_;
  std::vector<int> counts_;
  int row_ = 0;  // In the block.
  TokenRatios::Sums sums_;
};

}  // namespace

std::shared_ptr<const TokenRatios> MeasureTokens(ScanPlan& plan, int64_t sequence_length) {
  plan.row_length = std::max<int64_t>(sequence_length, 1);
  TokenRatios ratios{.keep = static_cast<size_t>(std::max(plan.max_samples, 1)),
                     .column_width = DivideUp(plan.row_length, kMaxColumns)};
  ratios.columns.resize(DivideUp(plan.row_length, ratios.column_width));
  return AddMeter<TokenPass>(plan, std::move(ratios));
}

}  // namespace precision
