#include "server/core/engine/part_meter.h"

#include <algorithm>
#include <utility>

#include "server/core/engine/meter.h"

namespace precision {
namespace {

template <typename T>
class PartPass final : public BlockPass<T> {
 public:
  PartPass(PartErrors& total, const BlockScan& scan) : total_(total), scan_(scan) {}

  void Add(TileScan<T>& scan) override {
    const Tile<T>& tile = scan.tile;
    // A golden that is read in place has no room after it.
    alignas(64) T golden[kernels::kTileSize + 16];
    std::copy_n(tile.size(0), tile.padded(), golden);
    const int64_t start = scan_.block.first + tile.offset();
    total_.seams->ForEachStretch(
        start, tile.count(), [&](int number, int64_t first, int64_t length) {
          const auto at = static_cast<int>(first - start);
          const auto count = static_cast<int>(length);
          PartErrors::Part& part = block_.parts[number];
          part.mismatches += CountMarked(scan.mismatches, at, count);
          if (scan.nonfinite != nullptr)
            part.nonfinite += CountMarked(scan.nonfinite->mismatches, at, count);
          part.error.Add(tile.difference(0) + at, count);
          part.golden.Add(golden + at, count);
        });
  }

  Reducer::Merge Finish() override { return MergeInto(total_, std::move(block_)); }

 private:
  PartErrors& total_;
  const BlockScan& scan_;
  PartErrors block_;
};

}  // namespace

void PartErrors::Merge(const PartErrors& next) {
  for (const auto& [number, more] : next.parts) {
    Part& part = parts[number];
    part.mismatches += more.mismatches;
    part.nonfinite += more.nonfinite;
    part.error.squares += more.error.squares;
    part.golden.squares += more.golden.squares;
  }
}

std::shared_ptr<const PartErrors> MeasureParts(ScanPlan& plan, std::shared_ptr<const Seams> seams) {
  return AddMeter<PartPass>(plan, PartErrors{std::move(seams)});
}

}  // namespace precision
