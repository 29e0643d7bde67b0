// The ratios of tokens' probabilities, where each element is a logarithm and each row a sequence.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "server/core/engine/stats.h"

namespace precision {

// With d = actual - golden, over the positions in the statistics.
struct TokenRatios {
  struct Sums {
    int64_t count = 0;
    Wide excess = 0;  // Of exp(|d|) - 1.

    void Add(const Sums& next) { count += next.count, excess += next.excess; }
    double ratio() const { return static_cast<double>(1 + excess / count); }
  };
  struct Sequence {
    int64_t index;
    double ratio;
  };
  // Some neighbouring positions of every sequence.
  struct Column {
    int64_t count = 0;
    double error = 0;  // The sum of |d|, where none counts as more than 1.
  };

  size_t keep = 1;  // Of the two lists.
  int64_t column_width = 1;

  Sums all = {};
  Wide k3 = 0;                          // Of exp(d) - 1 - d.
  Wide zeros_excess = 0;                // What all.excess would be for an actual of zeros.
  std::array<double, 2> greatest = {};  // Of the actual and of the golden, or 0 if that is more.
  // Worst first; ties go to the lowest index.
  std::vector<Sequence> sequences = {};
  std::vector<Element> tokens = {};
  std::vector<Column> columns = {};
  Sums open = {};  // Of a sequence that is longer than a block.
};

// The tensors must be real.
std::shared_ptr<const TokenRatios> MeasureTokens(ScanPlan& plan, int64_t sequence_length);

}  // namespace precision
