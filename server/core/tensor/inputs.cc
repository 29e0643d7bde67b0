#include "server/core/tensor/inputs.h"

#include <algorithm>
#include <array>

namespace precision {
namespace {

using enum InputKind::Form;

constexpr std::array<InputKind, kInputs> kKinds = {{
    {v1::ROLE_ACTUAL, "actual", &v1::Output::has_actual, kOperand, "", "The tensor under test"},
    {v1::ROLE_GOLDEN, "golden", &v1::Output::has_golden, kOperand, "golden-", "Its reference"},
    {v1::ROLE_BASELINE, "baseline", &v1::Output::has_baseline, kOperand, "baseline-",
     "The same output from a trusted device"},
    {v1::ROLE_MASK, "mask", &v1::Output::has_mask, kFlags, "mask-",
     "Bool or integers that broadcast to the output; 0 hides a position", "bool"},
    {v1::ROLE_SCALES, "scales", &v1::Output::has_scales, kScaling, "scale-",
     "Of the actual: one for each block"},
    {v1::ROLE_ZERO_POINTS, "zero_points", &v1::Output::has_zero_points, kScaling, "zero-point-",
     "Of the actual: one for each block, or one for all"},
    {v1::ROLE_GOLDEN_SCALES, "golden_scales", &v1::Output::has_golden_scales, kScaling,
     "golden-scale-", "Of the golden: one for each block"},
    {v1::ROLE_GOLDEN_ZERO_POINTS, "golden_zero_points", &v1::Output::has_golden_zero_points,
     kScaling, "golden-zero-point-", "Of the golden: one for each block, or one for all"},
    {v1::ROLE_NOISE, "noise", &v1::Output::has_noise, kMagnitudes, "noise-",
     "The standard deviation of the error that each element may have, for roundoff", "float32"},
}};

constexpr bool IsInOrder() {
  int input = 0;
  return std::ranges::all_of(kKinds,
                             [&](const InputKind& one) { return one.role == RoleOf(input++); });
}
static_assert(IsInOrder(), "each Role has a row, in the order of their numbers");

using Field = google::protobuf::FieldDescriptor;

const Field* FieldOf(int input) {
  static const std::array<const Field*, kInputs> kFields = [] {
    std::array<const Field*, kInputs> fields = {};
    for (int i = 0; i < kInputs; ++i)
      fields[i] = v1::Output::descriptor()->FindFieldByName(InputName(i));
    return fields;
  }();
  return kFields.at(input);
}

}  // namespace

std::string InputKind::flag() const {
  std::string dashed(name);
  std::ranges::replace(dashed, '_', '-');
  return dashed;
}

std::span<const InputKind> AllInputs() { return kKinds; }

absl::InlinedVector<int, kInputs> InputsOf(const v1::Output& output) {
  absl::InlinedVector<int, kInputs> inputs = {kActual, kGolden};
  for (int input = kGolden + 1; input < kInputs; ++input) {
    if ((output.*kKinds[input].is_set)()) inputs.push_back(input);
  }
  return inputs;
}

const v1::Tensor& TensorOf(const v1::Output& output, int input) {
  if (input <= kGolden) return input == kActual ? output.actual() : output.golden();
  return static_cast<const v1::Tensor&>(
      v1::Output::GetReflection()->GetMessage(output, FieldOf(input)));
}

v1::Tensor& MutableTensorOf(v1::Output& output, int input) {
  return static_cast<v1::Tensor&>(
      *v1::Output::GetReflection()->MutableMessage(&output, FieldOf(input)));
}

}  // namespace precision
