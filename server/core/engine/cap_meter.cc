#include "server/core/engine/cap_meter.h"

#include <algorithm>

#include "server/core/engine/meter.h"
#include "server/core/tensor/rounding.h"

namespace precision {
namespace {

template <typename T>
kernels::Cap<T> CapOn(const Dtype& dtype, const ErrorCap& cap) {
  // An integer's steps are 1 everywhere.
  if (dtype.is_integral()) return {Narrow<T>(std::max(cap.absolute, cap.steps)), 0, 1, {}};
  return {Narrow<T>(cap.absolute), Narrow<T>(cap.steps), Narrow<T>(Rounding(dtype).largest()),
          dtype.part().grid};
}

template <typename T>
class CapPass final : public BlockPass<T> {
 public:
  CapPass(NearestCap& total, const BlockScan& scan)
      : total_(total), cap_(CapOn<T>(*scan.plan.judged, total.cap)) {}

  void Add(TileScan<T>& scan) override {
    const Tile<T>& tile = scan.tile;
    if (tile.included(0) == 0 ||
        (scan.errors != nullptr && scan.errors->errors().max_abs / cap_.absolute <= nearest_.error))
      return;
    alignas(64) T shares[kernels::kTileSize];
    const T share = kernels::Ops<T>().share_of_cap(tile.difference(0), tile.size(0), tile.padded(),
                                                   cap_, shares);
    if (share > nearest_.error) nearest_ = tile.ElementAt(tile.Find(0, shares, share), share);
  }

  Reducer::Merge Finish() override {
    return [&total = total_, part = nearest_] { return total.element.KeepWorse(part), OkStatus(); };
  }

 private:
  NearestCap& total_;
  const kernels::Cap<T> cap_;
  Element nearest_;
};

}  // namespace

std::shared_ptr<const NearestCap> MeasureCap(ScanPlan& plan, const ErrorCap& cap) {
  return AddMeter<CapPass>(plan, NearestCap{cap});
}

}  // namespace precision
