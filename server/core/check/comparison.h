// One tensor against its references: plan, scan, judge, diagnose.
#pragma once

#include <span>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "server/core/check/policy.h"
#include "server/core/engine/scan.h"
#include "server/core/operands/operands.h"

namespace precision {

// How much is wanted of a result.
enum class Detail {
  kWhole,
  // Of a pass with no advisory, what a list shows: its type, tolerance_used and the summary.
  kSummary,
  // Of a pass with no warning, only tolerance_used.
  kVerdict,
};

struct Comparison {
  const v1::CheckRequest& request;
  const v1::Criteria& criteria;             // Before the policy and the default standard.
  const Policy* policy;                     // May be null.
  std::span<const std::string_view> names;  // By which a policy may know the output.
  int64_t max_tensor_bytes;
  bool same_file;
  bool incidental;           // Whether these are numbers that lay beside the tensors.
  const Dtype* computed_as;  // See Entry; may be null.
  DeclaredTensors tensors;
  // Under the standard layers, whether a result is worth a diagnosis, whatever its verdict.
  absl::FunctionRef<bool(const v1::PrecisionResult&)> may_diverge_first;
  Detail detail;
};

// Fills in all of `result` but its name. With less detail, it ends in NeedsReport() for any but
// such a pass.
Status Compare(Comparison comparison, const Resources& resources, v1::PrecisionResult& result);

}  // namespace precision
