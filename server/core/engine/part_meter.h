// The error in each part of a tensor that was joined along an axis.
#pragma once

#include <map>
#include <memory>

#include "server/core/engine/energy.h"
#include "server/core/tensor/joined_readers.h"

namespace precision {

struct PartErrors {
  struct Part {
    int64_t mismatches = 0;  // Under the element rule.
    int64_t nonfinite = 0;   // The mismatches with NaN or an infinity.
    Energy error;
    Energy golden;
  };

  std::shared_ptr<const Seams> seams;
  std::map<int, Part> parts = {};  // Those with a visible position.

  void Merge(const PartErrors& next);
};

// It must be the plan's last meter, to see the mismatches that the others find.
std::shared_ptr<const PartErrors> MeasureParts(ScanPlan& plan, std::shared_ptr<const Seams> seams);

}  // namespace precision
