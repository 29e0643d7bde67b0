#include "precision/case.h"

#include "server/check/naming.h"

namespace precision {
namespace {

TensorRef Declared(std::string_view dtype, const std::optional<TensorRef::Dims>& shape) {
  TensorRef ref;
  ref.tensor.set_dtype(std::string(dtype));
  if (shape) ref.tensor.mutable_shape()->mutable_dims()->Assign(shape->begin(), shape->end());
  return ref;
}

}  // namespace

TensorRef TensorRef::File(std::string path, std::string_view dtype,
                          const std::optional<Dims>& shape) {
  TensorRef ref = Declared(dtype, shape);
  ref.tensor.set_path(std::move(path));
  return ref;
}

TensorRef TensorRef::Bytes(std::string_view bytes, std::string_view dtype,
                           const std::optional<Dims>& shape) {
  // No bytes and no shape would read as the empty file of a kernel that crashed.
  TensorRef ref = Declared(dtype, shape || !bytes.empty() ? shape : Dims{0});
  ref.tensor.set_format("raw");
  ref.tensor.set_streamed_bytes(std::ssize(bytes));
  ref.memory = bytes;
  return ref;
}

v1::Output& Case::AddOutput(std::string name, const TensorRef& actual, const TensorRef& golden,
                            const std::optional<TensorRef>& baseline) {
  const int index = request_.outputs_size();
  v1::Output& output = *request_.add_outputs();
  output.set_name(std::move(name));
  const std::array<const TensorRef*, kRoles> refs = {&actual, &golden,
                                                     baseline ? &*baseline : nullptr};
  for (int role = 0; role < kRoles && refs[role] != nullptr; ++role) {
    MutableTensorOf(output, role) = refs[role]->tensor;
    if (refs[role]->tensor.has_streamed_bytes()) memory_[{index, role}] = refs[role]->memory;
  }
  return output;
}

std::string_view Case::Memory(int output, int role) const {
  const auto found = memory_.find({output, role});
  return found == memory_.end() ? std::string_view() : found->second;
}

}  // namespace precision
