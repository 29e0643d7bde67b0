// The metadata of a call, and the reason in it that tells an error from others with its code.
#pragma once

#include <absl/strings/cord.h>

#include <string>

#include "precision/v1/precision.pb.h"
#include "server/core/base/status.h"

namespace precision {

// In a call of Check, the size of its request. A server assumes the worst of a call without it.
inline constexpr const char* kRequestBytesKey = "precision-request-bytes";
// Ties lanes to their call.
inline constexpr const char* kCallKey = "precision-call";

// The trailer in which every answer names its server's version.
inline constexpr const char* kVersionKey = "precision-version";

// The name of the trailer, and of the status's payload, that holds an ErrorDetail.
inline constexpr const char* kErrorDetailKey = "precision-error-bin";

inline Status WithReason(v1::ErrorDetail::Reason reason, Status status) {
  v1::ErrorDetail detail;
  detail.set_reason(reason);
  status.SetPayload(kErrorDetailKey, absl::Cord(detail.SerializeAsString()));
  return status;
}

inline v1::ErrorDetail::Reason ReasonOf(const Status& status) {
  v1::ErrorDetail detail;
  const bool parsed = detail.ParseFromString(
      std::string(status.GetPayload(kErrorDetailKey).value_or(absl::Cord())));
  return parsed ? detail.reason() : v1::ErrorDetail::REASON_UNSPECIFIED;
}

}  // namespace precision
