// A score for each row of the last axis, whatever its length. Lower is better.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "server/core/engine/stats.h"

namespace precision {

enum class RowScore {
  kDivergence,  // Kullback-Leibler, from the golden's softmax to the candidate's.
  kCosine,      // 1 minus the cosine.
};

// Of the rows that have a position to compare.
struct RowStats {
  struct Row {
    int64_t index;
    double score;
  };

  int64_t count = 0;
  double sum = 0;
  std::vector<Row> worst;  // Highest first; ties go to the lowest index.

  // The rest is for kDivergence. These are the rows whose top is one of the golden's,
  int64_t agreed = 0;
  // the first of the others, with how far below the golden's top it has the candidate's choice,
  std::vector<Row> disagreeing;
  // the scores of a uniform guess,
  double guess_sum = 0;
  double guess_max = 0;
  // and the row whose logits stray the most, by the standard deviation of their errors over that
  // of the golden's.
  Row strayed = {-1, 0};
};

struct RowScores {
  // Without the rows where the baseline's divergence is past any sound limit.
  std::array<RowStats, 2> candidates;
  RowStats excused;  // The actual's in those rows.
};

// The tensors must be real.
StatusOr<std::shared_ptr<const RowScores>> MeasureRows(ScanPlan& plan, const Dims& shape,
                                                       RowScore score);

}  // namespace precision
