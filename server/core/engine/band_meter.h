// Errors against the golden once it is rounded to the judged dtype, counted in three bands of size.
#pragma once

#include <array>
#include <memory>

#include "server/core/engine/stats.h"

namespace precision {

// With g for the rounded golden, the relative error is |d| / (|g| + the plan's epsilon).
struct BandLimits {
  double small = 0;        // An element is small if |g| is below this.
  double cancelled = 0;    // Any other is cancelled if |g| and |a| both are. The rest are normal.
  double small_error = 0;  // A small element is in error if |d| is over this.
  double relative = 0;     // Any other is if its relative error is over this.
};

struct BandStats {
  enum Kind { kSmall, kCancelled, kNormal, kKinds };
  struct Band {
    int64_t count = 0;
    Offenders errors;  // With absolute errors in the small band, and relative ones in the others.
    int64_t baseline_errors = 0;  // In the actual's bands. An infinity is one, and a NaN is not.
  };
  struct RelativeErrors {
    int64_t count = 0;
    Wide sum = 0;
    double largest = 0;
  };

  std::array<Band, kKinds> bands;
  RelativeErrors all;
  RelativeErrors normal;
  // Opposite infinities, and NaNs that do not match. These and the matches are in no band. An
  // infinity against a finite value is in one, as the dtype's largest value.
  Offenders unmatched;
  // The largest finite |d| of those that are at least half of their own |g|.
  Element worst_lost;
  double baseline_worst_lost = 0;
};

// Whether the dtype is a real float whose values are a plain grid.
bool HasBands(const Dtype& dtype);

// The plan's judged dtype HasBands, and no tensor is complex. This becomes its element rule: a
// mismatch has a relative error over the limit, in any band. The arithmetic is float64.
std::shared_ptr<const BandStats> MeasureBands(ScanPlan& plan, const BandLimits& limits);

}  // namespace precision
