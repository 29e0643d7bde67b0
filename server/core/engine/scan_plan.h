// What to measure, as plain data. A standard writes it and the engine follows it.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <vector>

#include "server/core/engine/grid.h"
#include "server/core/kernels/kernels.h"
#include "server/core/tensor/dtype.h"
#include "server/core/tensor/inputs.h"
#include "server/core/tensor/shape.h"

namespace precision {

// Which finite elements are mismatches.
struct ElementRule {
  enum class Kind {
    kBound,     // Outside `bound`.
    kRelative,  // A relative error of at least `limit`.
    kUlp,       // More than `limit` steps of the judged dtype apart.
    kBits,      // Different bytes; both tensors have one dtype.
    kMetered,   // Marked by one of the plan's meters.
    kCodes,     // The same, where they are not `codes` that something near the golden rounds to.
  };
  Kind kind = Kind::kBound;
  kernels::Bound<double> bound = {};
  double limit = 0;
  kernels::Codes codes = {};
  // With kBound: an element that equals its golden rounded to the judged dtype is within it.
  bool accepts_rounded = false;
  // With kBound: its arithmetic is done in the judged dtype.
  bool narrow_arithmetic = false;
  // With kBound: IsCloseInTorch decides each element, which is slow. Both tensors have one dtype.
  bool torch_arithmetic = false;
  // Whether the user knows the bound as atol and rtol.
  bool has_tolerances = false;
  // False if the mismatches serve only the diagnosis.
  bool decides = true;
  // How many mismatches may pass.
  int64_t budget = 0;
};

// What becomes of positions that hold NaN or an infinity.
enum class NonfiniteRule {
  // Left out of the statistics. Equal infinities match, and NaNs do with equal_nan.
  kMatch,
  // Left out of the statistics, and judged by ElementRule::kBits.
  kBits,
  // Replaced by 0. A mismatch unless the actual equals the golden or the baseline.
  kZero,
  // Left out for both candidates if any of the three tensors has one. A mismatch if the actual
  // agrees with neither of the others on being NaN, or on an infinity.
  kThreeWay,
};

// Elements with |golden| below `threshold` are judged by absolute error and the rest by relative.
struct SmallValues {
  double threshold = 0;
  double max_error = 0;
  std::vector<double> histogram_edges;  // Of the relative errors; ascending from 0.
};

inline constexpr std::array<double, 8> kUlpHistogramEdges = {
    -std::numeric_limits<double>::infinity(), -10, -5, -1, 0, 1, 5, 10};

// How an operand that is read as float32 was stored.
struct Quantisation {
  const Dtype* codes = nullptr;
  const Dtype* scales = nullptr;  // Null if there is only the global one.
  double global_scale = 1;
  Dims block = {};  // With the operand's rank.
  bool has_zero_points = false;
  bool swizzled = false;
};

class Meter;

struct ScanPlan {
  std::array<const Dtype*, kOperands> dtypes = {};  // The baseline's is null if there is none.
  const Dtype* judged = nullptr;                    // The dtype that selects thresholds.
  Dims shape;
  std::optional<Quantisation> quantisation;  // Of the actual.
  int max_samples = 10;

  // What the fused pass and the second look at a tile do, under every standard.
  ElementRule rule;
  NonfiniteRule nonfinite = NonfiniteRule::kMatch;
  bool equal_nan = false;
  // Whether an infinite actual matches a golden that rounds to it in the judged dtype.
  bool accepts_overflow = false;
  // If set, relative error is |d| / (|g| + epsilon); else |d| / |g| where g is not 0.
  std::optional<double> epsilon;
  std::optional<SmallValues> small_values;
  // Whether to find out how an output of zeros would have fared.
  bool probe_zeros = false;
  bool probe_balance = false;  // Whether that includes its error balance.
  // Whether the output can fail without mismatches.
  bool fails_as_a_whole = false;
  // For a verdict with no report. CandidateStats then has only its count and its squares, nothing
  // is kept for a diagnosis, and the scan may end in NeedsReport() at the first sign of a failure.
  bool lean = false;

  // Any other statistic has a meter, which sets what it needs of the rest: see meter.h.
  std::vector<std::shared_ptr<Meter>> meters;
  // The inputs that BlockData is to have a float of for each element, if they are there.
  std::vector<v1::Role> side_inputs;
  // Blocks end where rows of this length do, or parts of them that are at most so long.
  int64_t row_length = kBlockSize;
  int64_t longest_segment = kBlockSize;
  int64_t claimed_bytes = 0;  // What the meters hold during the scan, if that is much.

  // The candidates are what is held against the golden: 0 is the actual, and 1 the baseline.
  int candidates() const { return dtypes[kBaseline] != nullptr ? 2 : 1; }
  Grid grid() const { return {ElementCount(shape), row_length, longest_segment}; }
};
inline int OperandOf(int candidate) { return candidate == 0 ? kActual : kBaseline; }

}  // namespace precision
