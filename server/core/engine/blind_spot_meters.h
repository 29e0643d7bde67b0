// Two cheap looks at what a tolerance lets through, for the warnings on a pass.
#pragma once

#include <limits>
#include <map>
#include <memory>
#include <utility>

#include "server/core/engine/marked_span.h"
#include "server/core/engine/stats.h"

namespace precision {

// The range of a real golden's magnitudes, for as long as one value might pass for all of them.
struct GoldenRange {
  kernels::Bound<double> widest;  // No constant passes whose errors go beyond this.
  // Whether the values have both signs, or lie too far apart. The rest then says nothing.
  bool wide = false;
  bool negative = false;
  int64_t count = 0;
  double least = std::numeric_limits<double>::infinity();
  double greatest = 0;
  Wide mean = 0;
  Wide deviation_squares = 0;

  void Merge(const GoldenRange& next);
};

std::shared_ptr<const GoldenRange> MeasureGoldenRange(ScanPlan& plan,
                                                      const kernels::Bound<double>& widest);

// The elements that are off by half their own golden or more, in the tiles that have many.
struct LostValues {
  struct Tally {
    MarkedSpan elements;
    int64_t runs = 0;  // The tiles in which they lie side by side.

    void Merge(const Tally& next) {
      elements.Merge(next.elements);
      runs += next.runs;
    }
  };

  // By the power of two of the largest in each tile, as only the whole tensor tells what is dust;
  // and by whether a baseline has lost at least half as many in that tile.
  std::map<std::pair<int, bool>, Tally> tallies;

  void Merge(const LostValues& next);
};

std::shared_ptr<const LostValues> MeasureLostValues(ScanPlan& plan);

}  // namespace precision
