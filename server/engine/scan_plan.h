// What to measure, as plain data. A standard writes it and the engine follows it.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "server/kernels/kernels.h"
#include "server/tensor/dtype.h"
#include "server/tensor/shape.h"

namespace precision {

// Indices into the arrays that have an entry per tensor.
inline constexpr int kActual = 0;
inline constexpr int kGolden = 1;
inline constexpr int kBaseline = 2;
inline constexpr int kRoles = 3;

// Blocks lie on a grid counted from the tensor's start and are merged in order, so results are
// bit-identical for any chunking and thread count.
inline constexpr int64_t kBlockSize = 1 << 16;

// Which finite elements are mismatches.
struct ElementRule {
  enum class Kind {
    kBound,     // Outside `bound`.
    kRelative,  // A relative error of at least `limit`.
    kUlp,       // More than `limit` steps apart in `grid`.
    kBits,      // Different bytes; both tensors have one dtype.
  };
  Kind kind = Kind::kBound;
  kernels::Bound<double> bound = {};
  double limit = 0;
  const Dtype* grid = nullptr;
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
  // Left out for both devices if any of the three tensors has one. A mismatch if the actual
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

struct ScanPlan {
  std::array<const Dtype*, kRoles> dtypes = {};  // The baseline's is null if there is none.
  Dims shape;
  ElementRule rule;
  NonfiniteRule nonfinite = NonfiniteRule::kMatch;
  bool equal_nan = false;
  // If set, relative error is |d| / (|g| + epsilon); else |d| / |g| where g is not 0.
  std::optional<double> epsilon;
  std::optional<SmallValues> small_values;
  bool moments = false;
  // Whether to find out how an output of zeros would have fared.
  bool probe_zeros = false;
  // Whether the output can fail without mismatches, so that a diagnosis needs other tiles too.
  bool sample_clean_tiles = false;
  int max_samples = 10;

  int devices() const { return dtypes[kBaseline] != nullptr ? 2 : 1; }
};

// Device 0 is the tensor under test, and device 1 the baseline.
inline int RoleOfDevice(int device) { return device == 0 ? kActual : kBaseline; }

}  // namespace precision
