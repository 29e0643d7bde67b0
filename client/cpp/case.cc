#include "precision/case.h"

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "server/core/check/crash.h"
#include "server/core/tensor/inputs.h"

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

TensorRef TensorRef::Folder(std::string path, std::string_view dtype) {
  TensorRef ref = File(std::move(path), dtype);
  ref.tensor.mutable_folder();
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

TensorRef TensorRef::InBlocks(const Dims& block, double global_scale,
                              std::string_view layout) const {
  TensorRef ref = *this;
  v1::Scaling& scaling = *ref.tensor.mutable_scaling();
  scaling.mutable_block()->Assign(block.begin(), block.end());
  if (global_scale != 1) scaling.set_global_scale(global_scale);
  scaling.set_layout(std::string(layout));
  return ref;
}

TensorRef TensorRef::Packed(std::string_view packing) const {
  TensorRef ref = *this;
  ref.tensor.mutable_scaling()->set_packing(std::string(packing));
  return ref;
}

v1::Output& Case::AddOutput(std::string name, const TensorRef& actual, const TensorRef& golden,
                            const std::optional<TensorRef>& baseline) {
  further_parts_ = 0;
  v1::Output& output = *request_.add_outputs();
  output.set_name(std::move(name));
  SetInput(v1::ROLE_ACTUAL, actual);
  SetInput(v1::ROLE_GOLDEN, golden);
  if (baseline) SetInput(v1::ROLE_BASELINE, *baseline);
  return output;
}

v1::Output& Case::AddJoined(const std::string& name, const std::vector<TensorRef>& actual,
                            const std::vector<TensorRef>& golden, std::string join,
                            const std::vector<TensorRef>& baseline) {
  const int first = request_.outputs_size();
  const size_t parts = std::max({actual.size(), golden.size(), baseline.size(), size_t{1}});
  for (size_t part = 0; part < parts; ++part) {
    v1::Output& output = *request_.add_outputs();
    output.set_name(name);
    if (parts > 1) output.set_part("part " + std::to_string(part));
    for (const auto& [role, side] : {std::pair(v1::ROLE_ACTUAL, &actual),
                                     {v1::ROLE_GOLDEN, &golden},
                                     {v1::ROLE_BASELINE, &baseline}}) {
      if (part < side->size()) Place(request_.outputs_size() - 1, role, (*side)[part]);
    }
  }
  further_parts_ = static_cast<int>(parts) - 1;
  request_.mutable_outputs(first)->set_join(std::move(join));
  return *request_.mutable_outputs(first);
}

void Case::SetInput(v1::Role role, const TensorRef& tensor) {
  Place(request_.outputs_size() - 1 - further_parts_, role, tensor);
}

void Case::Place(int index, v1::Role role, const TensorRef& tensor) {
  MutableTensorOf(*request_.mutable_outputs(index), InputOf(role)) = tensor.tensor;
  if (tensor.tensor.has_streamed_bytes()) memory_[{index, InputOf(role)}] = tensor.memory;
}

void Case::AddCriteria(std::string pattern, v1::Criteria criteria) {
  v1::OutputCriteria& added = *request_.add_output_criteria();
  added.set_output(std::move(pattern));
  *added.mutable_criteria() = std::move(criteria);
}

void Case::SetCrashed(std::string_view log) {
  request_.set_crash_log(std::string(log.substr(log.size() - std::min(log.size(), kSentLogBytes))));
}

void Case::AddInputFile(std::string path, std::string name) {
  if (name.empty()) name = std::filesystem::path(path).filename();
  input_files_.emplace(std::move(name), std::move(path));
}

std::string_view Case::Memory(int output, int role) const {
  const auto found = memory_.find({output, role});
  return found == memory_.end() ? std::string_view() : found->second;
}

}  // namespace precision
