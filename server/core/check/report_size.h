// Keeping reports under gRPC's default message limit.
#pragma once

#include <cstddef>
#include <string>

#include "precision/v1/precision.pb.h"

namespace precision {

// With room for the fields that are filled in afterwards.
inline constexpr size_t kMaxReportBytes = (4 << 20) - (16 << 10);

// Of an error. A status travels percent-encoded in a header, and clients refuse one over 8 KiB.
inline constexpr size_t kMaxErrorBytes = 2000;

// Drops what matters least, from passes first, until the report fits, and notes what went.
void FitReport(v1::CheckReport& report, size_t max_bytes = kMaxReportBytes);

// Sets the report's text, and makes room for it.
void AttachText(std::string text, v1::CheckReport& report);

}  // namespace precision
