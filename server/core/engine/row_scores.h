// The plan's RowScore, for rows of any length.

#pragma once

#include <array>
#include <cstdint>

#include "server/core/engine/tile.h"

namespace precision {

class RowScores {
 public:
  // Of a row or a part of one, over the positions where both tensors are finite.
  struct Sums {
    int64_t count = 0;
    // The greatest values, which the softmax sums are relative to.
    double a_top = 0;
    double g_top = 0;
    double g_at_a_top = 0;
    kernels::SoftmaxSums softmax = {};
    Wide aa = 0;
    Wide gg = 0;
    Wide ag = 0;
  };

  // By candidate: the whole rows of a block, or else its part of a long one.
  struct Part {
    std::array<RowStats, 2> rows = {};
    std::array<Sums, 2> sums = {};
    int64_t segment = 0;
  };

  // Both must outlive this.
  RowScores(const ScanPlan& plan, const Grid& grid) : plan_(plan), grid_(grid) {}

  // Pure, and safe from any thread.
  Part Measure(const BlockData& block) const;
  // Parts come in order.
  void Merge(const Part& part);
  const std::array<RowStats, 2>& stats() const { return stats_; }

 private:
  template <typename T>
  Part MeasureIn(const BlockData& block) const;
  void Score(int64_t row, const Sums& sums, RowStats& stats) const;
  void Offer(const RowStats::Row& row, RowStats& stats) const;

  const ScanPlan& plan_;
  const Grid& grid_;
  std::array<Sums, 2> open_ = {};
  std::array<RowStats, 2> stats_;
};

}  // namespace precision
