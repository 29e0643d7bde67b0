#include "server/core/check/inputs.h"

#include <array>
#include <string>

#include "server/core/base/text.h"

namespace precision {
namespace {

using Field = google::protobuf::FieldDescriptor;

const Field* FieldOf(int input) {
  static const std::array<const Field*, kInputs> kFields = [] {
    std::array<const Field*, kInputs> fields = {};
    for (int i = 0; i < kInputs; ++i) {
      const std::string role = Lowercase(v1::Role_Name(RoleOf(i)));
      fields[i] = v1::Output::descriptor()->FindFieldByName(role.substr(role.find('_') + 1));
    }
    return fields;
  }();
  return kFields.at(input);
}

}  // namespace

std::string InputName(int input) { return std::string(FieldOf(input)->name()); }

absl::InlinedVector<int, kInputs> InputsOf(const v1::Output& output) {
  absl::InlinedVector<int, kInputs> inputs = {kActual, kGolden};
  for (int input = kGolden + 1; input < kInputs; ++input) {
    if (v1::Output::GetReflection()->HasField(output, FieldOf(input))) inputs.push_back(input);
  }
  return inputs;
}

const v1::Tensor& TensorOf(const v1::Output& output, int input) {
  return static_cast<const v1::Tensor&>(
      v1::Output::GetReflection()->GetMessage(output, FieldOf(input)));
}

v1::Tensor& MutableTensorOf(v1::Output& output, int input) {
  return static_cast<v1::Tensor&>(
      *v1::Output::GetReflection()->MutableMessage(&output, FieldOf(input)));
}

}  // namespace precision
