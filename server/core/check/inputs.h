// The tensors that an Output names. Requests, streams and clients carry them by number, without
// knowing what they mean; operands.h does. Input n has the Role n + 1, and the field named like it.
#pragma once

#include <absl/container/inlined_vector.h>

#include <string>

#include "precision/v1/precision.pb.h"
#include "server/core/engine/scan_plan.h"

namespace precision {

inline constexpr int kInputs = v1::Role_MAX;

inline constexpr int InputOf(v1::Role role) { return role - 1; }
inline constexpr v1::Role RoleOf(int input) { return static_cast<v1::Role>(input + 1); }

static_assert(InputOf(v1::ROLE_ACTUAL) == kActual && InputOf(v1::ROLE_GOLDEN) == kGolden &&
              InputOf(v1::ROLE_BASELINE) == kBaseline);

// Such as "golden".
std::string InputName(int input);

// The actual, the golden, and those of the others that are set.
absl::InlinedVector<int, kInputs> InputsOf(const v1::Output& output);

const v1::Tensor& TensorOf(const v1::Output& output, int input);
v1::Tensor& MutableTensorOf(v1::Output& output, int input);

}  // namespace precision
