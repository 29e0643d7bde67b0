// The reducer that holds rows of indices against the scores that they were chosen from, or against
// other indices.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "server/core/engine/scan.h"
#include "server/core/tensor/dtype.h"

namespace precision {

// A row's indices are held in memory.
inline constexpr int64_t kMaxChosen = 1 << 20;

struct SelectionPlan {
  Dims row_shape = {};
  int64_t rows = 0;
  int64_t chosen = 0;      // In each row of the actual.
  int64_t candidates = 0;  // In each row of the golden.
  bool against_indices = false;
  bool largest = true;
  bool sorted = false;
  double atol = 0;
  double rtol = 0;
  int max_samples = 10;
};

struct SelectionInputs {
  TensorReader& indices;
  const Dtype& index_dtype;
  TensorReader& golden;
  const Dtype& golden_dtype;     // Not complex.
  TensorReader* mask = nullptr;  // Flags.
  bool masks_golden = false;     // Else it has the shape of the indices.
};

struct FaultyRows {
  struct Row {
    int64_t index;
    double excess;  // How far a score is on the wrong side of another; 0 where none is.
    std::string note;
  };

  int64_t count = 0;
  std::vector<Row> worst;  // Ties go to the lowest index.
};

// A row counts under the first of the three faults that it has.
struct SelectionStats {
  FaultyRows indices;
  FaultyRows selection;
  FaultyRows order;
  FaultyRows nan;  // In the scores. It ranks above every number, as in PyTorch.
  int64_t hidden_indices = 0;
  int64_t hidden_scores = 0;
  // Rows whose order is not judged, and is not that of the golden's indices, or of all its scores.
  int64_t reordered = 0;
};

StatusOr<SelectionStats> CompareSelections(const SelectionPlan& plan, const SelectionInputs& inputs,
                                           const Resources& resources);

}  // namespace precision
