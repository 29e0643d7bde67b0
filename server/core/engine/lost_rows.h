// The rows that have no good bits, however small their share of the tensor is.
#pragma once

#include <array>
#include <map>
#include <memory>

#include "server/core/engine/stats.h"

namespace precision {

struct LostRows {
  struct Rows {
    int64_t count = 0;
    int64_t first = 0;  // The flat index at which the first of them starts.
  };
  // By the power of two of a row's RMSE, since only the whole tensor tells which are negligible.
  using BySize = std::map<int, Rows>;

  struct RowError {
    double rmse;
    double share;  // Of the row's own root mean square.
    int64_t first;
  };

  bool lists_errors = false;
  // With lists_errors: by LevelOf that share, the actual's row with the largest RMSE. So the worst
  // by any measure that grows with both is among them, to within a level.
  std::map<int, RowError> errors = {};

  BySize lost = {};     // In the actual alone.
  BySize excused = {};  // In the baseline too.
  // Over the rows in which the baseline is sound: each candidate's squared errors, and the golden's
  // squares. A mask's fill is left out.
  std::array<Wide, 2> error_squares = {};
  Wide golden_squares = 0;
  int64_t count = 0;
  int64_t unsound_count = 0;  // The elements of the other rows.

  void Offer(int level, const RowError& row);
  void Merge(const LostRows& next);
};

// The plan's segments are the rows.
std::shared_ptr<const LostRows> MeasureLostRows(ScanPlan& plan, bool lists_errors);

}  // namespace precision
