// What to measure, as plain data. A standard writes it and the engine follows it.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "server/core/engine/grid.h"
#include "server/core/kernels/kernels.h"
#include "server/core/tensor/dtype.h"
#include "server/core/tensor/shape.h"

namespace precision {

// The operands of a comparison, as indices into the arrays that have an entry for each.
inline constexpr int kActual = 0;
inline constexpr int kGolden = 1;
inline constexpr int kBaseline = 2;
inline constexpr int kOperands = 3;

// Which finite elements are mismatches.
struct ElementRule {
  enum class Kind {
    kBound,     // Outside `bound`.
    kRelative,  // A relative error of at least `limit`.
    kUlp,       // More than `limit` steps of the judged dtype apart.
    kBits,      // Different bytes; both tensors have one dtype.
    kUnits,     // Off by more than `limit` times `unit` times the local scale.
    kCodes,     // Not among the `codes` that something near the golden rounds to.
  };
  Kind kind = Kind::kBound;
  kernels::Bound<double> bound = {};
  double limit = 0;
  double unit = 0;
  kernels::Codes codes = {};
  // With kBound: an element that equals its golden rounded to the judged dtype is within it.
  bool accepts_rounded = false;
  // With kBound: its arithmetic is done in the judged dtype.
  bool narrow_arithmetic = false;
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

// No element may be off by more than `absolute`, or `steps` of the judged dtype at its golden.
struct ErrorCap {
  double absolute = 0;
  double steps = 0;
};

inline constexpr std::array<double, 8> kUlpHistogramEdges = {
    -std::numeric_limits<double>::infinity(), -10, -5, -1, 0, 1, 5, 10};

// For the local scale, a shorter row takes in the axes before it, and a longer one is cut.
inline constexpr int64_t kShortestRow = 32;
inline constexpr int kLongestSegment = 4096;

// How an operand that is read as float32 was stored.
struct Quantisation {
  const Dtype* codes = nullptr;
  const Dtype* scales = nullptr;  // Null if there is only the global one.
  double global_scale = 1;
  Dims block = {};  // With the operand's rank.
  bool has_zero_points = false;
  bool swizzled = false;
};

// The range for the largest |golden / scale| of a block.
struct ScaleLimits {
  float least = 0;
  float most = 0;
  // Scales of these sizes are at the ends of their own range, and so could do no better.
  float bottom = 0;
  float top = 0;
};

// What each row is scored by. Lower is better.
enum class RowScore {
  kNone,
  kDivergence,  // Kullback-Leibler, from the golden's softmax to the candidate's.
  kCosine,      // 1 minus the cosine.
};

struct ScanPlan {
  std::array<const Dtype*, kOperands> dtypes = {};  // The baseline's is null if there is none.
  const Dtype* judged = nullptr;                    // The dtype that selects thresholds.
  Dims shape;
  ElementRule rule;
  NonfiniteRule nonfinite = NonfiniteRule::kMatch;
  bool equal_nan = false;
  // Whether an infinite actual matches a golden that rounds to it in the judged dtype.
  bool accepts_overflow = false;
  std::optional<ErrorCap> cap;
  // If set, relative error is |d| / (|g| + epsilon); else |d| / |g| where g is not 0.
  std::optional<double> epsilon;
  std::optional<SmallValues> small_values;
  bool moments = false;
  bool relative_rmse = false;  // Whether the result states it.
  RowScore rows = RowScore::kNone;
  std::optional<Quantisation> quantisation;  // Of the actual.
  std::optional<ScaleLimits> scale_limits;   // With ElementRule::kCodes.
  // Whether to find out how an output of zeros would have fared.
  bool probe_zeros = false;
  bool probe_balance = false;  // Whether that includes its error balance.
  // Whether the output can fail without mismatches.
  bool fails_as_a_whole = false;
  int max_samples = 10;

  // The candidates are what is held against the golden: 0 is the actual, and 1 the baseline.
  int candidates() const { return dtypes[kBaseline] != nullptr ? 2 : 1; }

  Grid grid() const {
    const int64_t elements = ElementCount(shape);
    if (rows != RowScore::kNone) return {elements, shape.empty() ? 1 : shape.back(), kBlockSize};
    if (rule.kind != ElementRule::Kind::kUnits) return Grid(elements);
    int64_t row = 1;
    for (size_t axis = shape.size(); axis-- > 0 && row < kShortestRow;) row *= shape[axis];
    return {elements, row, kLongestSegment};
  }
};
inline int OperandOf(int candidate) { return candidate == 0 ? kActual : kBaseline; }

}  // namespace precision
