// The error statistics of one device over the tiles of one block.
#pragma once

#include <array>

#include "server/engine/careful.h"

namespace precision {

// Counts the marked elements and, unless there are `enough`, lists the first of them with
// `error(i)`.
template <typename T, typename ErrorAt>
void AddOffenders(const Tile<T>& tile, const TileMask& mask, bool enough, size_t max_samples,
                  Offenders& offenders, const ErrorAt& error) {
  if (!AnyMarked(mask)) return;
  offenders.count += kernels::Ops<T>().count_marked(mask.data());
  for (int w = 0; !enough && w < kernels::kMaskWords; ++w) {
    for (uint64_t word = mask[w]; word != 0; word &= word - 1) {
      if (offenders.first.size() >= max_samples) return;
      const int i = w * 64 + __builtin_ctzll(word);
      offenders.first.push_back(tile.ElementAt(i, static_cast<double>(error(i))));
    }
  }
}

template <typename T>
class DeviceMeter {
 public:
  // Every argument must outlive the meter, which fills `stats`.
  DeviceMeter(const ScanPlan& plan, const Hints& hints, int device, DeviceStats& stats);

  // The fast pass over a loaded tile. It records nothing. False if its results are unusable: the
  // tile has values that are not finite, or too large or too small for T.
  bool Measure(const Tile<T>& tile, const kernels::Bound<T>& watch);
  const kernels::Errors<T>& errors() const { return errors_; }
  const T* relative_errors() const { return rel_; }

  // Records tile number `index`, from Measure's results or, if not `measured`, carefully.
  void Record(const Tile<T>& tile, int index, bool measured);

  // Completes the statistics, going back to the few tiles that hold a worst element.
  void Finish(Tile<T>& tile);

 private:
  enum Measurand { kAbs, kRel, kSmall };
  struct Lead {
    double error = -1;
    int tile = -1;
  };

  bool MeasureIfEqual(const Tile<T>& tile);
  void RecordMeasured(const Tile<T>& tile, int index);
  void RecordCarefully(const Tile<T>& tile, int index);
  void AddSmallErrors(const Tile<T>& tile, const TileMask& mask);
  void Offer(Measurand measurand, double error, int index);
  Element FindWorst(const Tile<T>& tile, Measurand measurand) const;

  const ScanPlan& plan_;
  const Hints& hints_;
  const int device_;
  DeviceStats& stats_;
  const kernels::TileOps<T>& ops_ = kernels::Ops<T>();
  const kernels::Relative<T> relative_;
  kernels::MeasureFunction<T> measure_decoded_ = nullptr;
  kernels::MeasureFunction<T> measure_bytes_ = nullptr;  // Null for rare pairs of dtypes.
  bool wide_integers_ = false;
  bool may_skip_equal_ = false;
  bool was_equal_ = false;  // Of the last tile.
  std::array<T, 8> edges_ = {};
  int edge_count_ = 0;
  std::array<Lead, 3> leads_;
  // Sums of the measured tiles. Long double is slow where it is emulated, so these are not.
  double sum_abs_ = 0;
  double sum_squares_ = 0;
  double sum_rel_ = 0;
  double sum_balance_ = 0;
  double golden_squares_ = 0;
  kernels::Errors<T> errors_;
  alignas(64) T rel_[kernels::kTileSize];
};

}  // namespace precision
