// What the scores of a whole tensor need.
#pragma once

#include <map>
#include <memory>

#include "server/core/engine/stats.h"

namespace precision {

// Means, and sums of products of the deviations from them.
struct Moments {
  int64_t count = 0;
  Wide mean_a = 0;
  Wide mean_g = 0;
  Wide aa = 0;
  Wide gg = 0;
  Wide ag = 0;

  void Merge(const Moments& other);
};

struct MomentStats {
  Moments moments;
  // About how many of the golden's values lie just below each power of two.
  std::map<int, int64_t> golden_magnitudes;

  void Merge(const MomentStats& next);
};

std::shared_ptr<const MomentStats> MeasureMoments(ScanPlan& plan);

}  // namespace precision
