// One tensor against its references: plan, scan, judge, diagnose.
#pragma once

#include <vector>

#include "server/check/operands.h"
#include "server/check/policy.h"
#include "server/engine/scan.h"

namespace precision {

struct Comparison {
  const v1::Criteria& criteria;
  const Policy* policy;  // May be null.
  const v1::Subject& subject;
  int max_samples;
  int64_t max_tensor_bytes;
  bool same_file;
  std::vector<Described> tensors = {};  // By role.
};

// Completes `result`, which has one Input per tensor.
Status Compare(Comparison comparison, const Workplace& workplace, v1::PrecisionResult& result);

}  // namespace precision
