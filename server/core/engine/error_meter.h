// The error statistics of one candidate over the tiles of one block.
#pragma once

#include <array>
#include <cmath>

#include "server/core/engine/scalar_error.h"

namespace precision {

// Counts the marked elements and, unless there are `enough`, lists the first of them with
// `error(i)`.
template <typename T, typename ErrorAt>
void AddOffenders(const Tile<T>& tile, const TileMask& mask, bool enough, size_t max_samples,
                  Offenders& offenders, const ErrorAt& error) {
  if (!AnyMarked(mask)) return;
  offenders.count += kernels::Ops<T>().count_marked(mask.data());
  if (enough) return;
  ForEachMarked(mask, [&](int i) {
    if (offenders.first.size() >= max_samples) return false;
    offenders.first.push_back(tile.ElementAt(i, static_cast<double>(error(i))));
    return true;
  });
}

template <typename T>
class ErrorMeter {
 public:
  // Every argument must outlive the meter, which fills `stats`.
  ErrorMeter(const ScanPlan& plan, const Hints& hints, int candidate, CandidateStats& stats);

  // The fast pass over a loaded tile. It records nothing.
  void Measure(const Tile<T>& tile, const kernels::Bound<T>& watch);
  // The same by another loop, which is `pass(relative, rel)`.
  template <typename Pass>
  void MeasureBy(const Pass& pass) {
    new (&errors_) kernels::Errors<T>(pass(relative_, rel_));
  }
  bool seems_finite() const { return std::isfinite(errors_.sum_balance); }
  const kernels::Errors<T>& errors() const { return errors_; }
  const T* relative_errors() const { return rel_; }

  // Records tile number `index`, which is clean and has been measured. False if not even a
  // difference fits T, so that the elements were taken one by one and errors() says nothing.
  bool Record(const Tile<T>& tile, int index);

  // Completes the statistics, going back to the few tiles that hold a worst element. `finite`
  // says that no tile needed cleaning.
  void Finish(Tile<T>& tile, bool finite);

 private:
  enum Measurand { kAbs, kRel, kSmall };
  struct Lead {
    double error = -1;
    int tile = -1;
  };

  bool MeasureIfEqual(const Tile<T>& tile);
  bool AddSums(const Tile<T>& tile);
  void AddSumsInDouble(const Tile<T>& tile);
  void RecordMeasured(const Tile<T>& tile, int index);
  void RecordOneByOne(const Tile<T>& tile, int index);
  void AddSmallErrors(const Tile<T>& tile, const TileMask& mask);
  void Offer(Measurand measurand, double error, int index);
  Element FindWorst(const Tile<T>& tile, Measurand measurand) const;

  const ScanPlan& plan_;
  const Hints& hints_;
  const int candidate_;
  CandidateStats& stats_;
  const kernels::TileOps<T>& ops_ = kernels::Ops<T>();
  const kernels::Relative<T> relative_;
  kernels::MeasureFunction<T> measure_decoded_ = nullptr;
  kernels::MeasureFunction<T> measure_bytes_ = nullptr;  // Null for rare pairs of dtypes.
  kernels::MeasureFunction<T> measure_differences_ = nullptr;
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
  double max_rel_ = 0;  // Of the tile, even where errors_ cannot hold it.
  alignas(64) T rel_[kernels::kTileSize];
};

}  // namespace precision
