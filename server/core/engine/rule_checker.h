// The element rule, applied to the tiles of one block.
#pragma once

#include "server/core/engine/error_meter.h"

namespace precision {

template <typename T>
class RuleChecker {
 public:
  // Every argument must outlive the checker, which fills its part of `stats`.
  RuleChecker(const ScanPlan& plan, const Hints& hints, Stats& stats);

  // A bound for the fast pass. A tile with no element outside it has neither a mismatch nor a new
  // max_used, and needs no second look.
  const kernels::Bound<T>& watch() const { return watch_; }

  // False if the fast pass shows that Check would find nothing.
  bool NeedsLook(const kernels::Errors<T>& errors) const {
    if (plan_.rule.kind == ElementRule::Kind::kBound)
      return errors.outside_watch && errors.max_abs > 0;
    if (plan_.rule.kind == ElementRule::Kind::kRelative) return errors.max_rel >= limit_;
    return plan_.rule.kind == ElementRule::Kind::kUlp ||
           plan_.rule.kind == ElementRule::Kind::kBits;
  }

  // Returns and records the mismatches of a cleaned tile. `meter` is null unless it holds the
  // tile's measurements. Under ElementRule::kBits this adds to `nonfinite.mismatches`.
  TileMask Check(const Tile<T>& tile, const ErrorMeter<T>* meter, NonfiniteMasks* nonfinite);

  // Tries an output of zeros against the tile's golden, until that is known to fail.
  void ProbeZeros(const Tile<T>& tile);

 private:
  void UpdateWatch();
  void MarkOutside(const Tile<T>& tile, const ErrorMeter<T>* meter, TileMask& mask);
  TileMask OutsideInTorch(const Tile<T>& tile) const;
  void MarkRelative(const Tile<T>& tile, const ErrorMeter<T>* meter, TileMask& mask) const;
  void MarkUlp(const Tile<T>& tile, TileMask& mask);
  void MarkBits(const Tile<T>& tile, TileMask& mask) const;
  void CountSteps(const T* a, const T* g, int count);
  Wide ErrorAt(const Tile<T>& tile, int i) const;

  const ScanPlan& plan_;
  const Hints& hints_;
  Stats& stats_;
  const kernels::TileOps<T>& ops_ = kernels::Ops<T>();
  const kernels::Bound<T> bound_;
  const kernels::Relative<T> relative_;
  kernels::Bound<T> watch_;
  T limit_;  // The least relative error or number of steps that is a mismatch.
  alignas(64) T scratch_[kernels::kTileSize];
};

}  // namespace precision
