// What one request may ask for.
#pragma once

#include <cstdint>

#include "precision/v1/precision.pb.h"
#include "server/core/base/status.h"

namespace precision {

// Each is known by its field's name in refusals, in Capabilities and, with dashes, as a flag.
struct CheckLimits {
  int64_t max_outputs = 10'000;  // Results per check.
  int64_t max_tensor_bytes = int64_t{1} << 40;
  int64_t max_samples = 1000;
  int64_t max_label_bytes = 1024;     // Each name in a request.
  int64_t max_text_bytes = 64 << 10;  // op_params, and all labels together.
};

// Checks the identity of a request: whatever is logged, counted or stored when it fails.
Status ValidateSubject(const v1::CheckRequest& request, const CheckLimits& limits);

// Fails if the client could not supply one of the output's tensors.
Status CheckAvailable(const v1::Output& output);

// Checks all that can be checked before a tensor is read.
Status ValidateRequest(const v1::CheckRequest& request, const CheckLimits& limits);

}  // namespace precision
