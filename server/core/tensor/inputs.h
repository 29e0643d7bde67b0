// The kinds of tensor that an Output names. The CLI, manifests, the clients and the checker all
// walk this table, so a new one is a field of Output, a Role and a row.
#pragma once

#include <absl/container/inlined_vector.h>

#include <span>
#include <string>
#include <string_view>

#include "precision/v1/precision.pb.h"

namespace precision {

// Inputs go by their numbers. Input n has the Role n + 1.
inline constexpr int kInputs = v1::Role_MAX;
inline constexpr int InputOf(v1::Role role) { return role - 1; }
inline constexpr v1::Role RoleOf(int input) { return static_cast<v1::Role>(input + 1); }

// The first three are the operands, which are compared. The others say how.
inline constexpr int kActual = InputOf(v1::ROLE_ACTUAL);
inline constexpr int kGolden = InputOf(v1::ROLE_GOLDEN);
inline constexpr int kBaseline = InputOf(v1::ROLE_BASELINE);
inline constexpr int kOperands = 3;

struct InputKind {
  enum class Form {
    kOperand,    // Each output needs one of its own name.
    kScaling,    // It holds a value for each block of an operand.
    kFlags,      // Bool or integers that broadcast to the output.
    kMagnitudes  // Finite floats that are not negative, and broadcast to the output.
  };

  v1::Role role;
  // Its field of Output, keyword in Python and key in a manifest; with dashes, its flag.
  std::string_view name;
  bool (v1::Output::*is_set)() const;
  Form form;
  // Goes before "dtype", "shape" and "key" in the flags that declare it.
  std::string_view prefix;
  std::string_view description;
  std::string_view usual_dtype = {};  // If it neither states nor declares one.

  std::string flag() const;
  bool broadcasts() const { return form == Form::kFlags || form == Form::kMagnitudes; }
  // The others take theirs from an operand.
  bool takes_shape() const { return InputOf(role) <= kGolden || broadcasts(); }
};

// By their numbers.
std::span<const InputKind> AllInputs();
inline std::string InputName(int input) { return std::string(AllInputs()[input].name); }

// The actual, the golden, and those of the others that are set.
absl::InlinedVector<int, kInputs> InputsOf(const v1::Output& output);

inline bool IsGiven(const v1::Tensor& tensor) {
  return tensor.source_case() != v1::Tensor::SOURCE_NOT_SET && !tensor.has_absent();
}

const v1::Tensor& TensorOf(const v1::Output& output, int input);
v1::Tensor& MutableTensorOf(v1::Output& output, int input);

}  // namespace precision
