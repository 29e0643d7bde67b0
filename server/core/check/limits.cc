#include "server/core/check/limits.h"

#include <absl/types/span.h>

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "server/core/check/text_fields.h"
#include "server/core/operands/join.h"
#include "server/core/operands/naming.h"
#include "server/core/operands/scale_layout.h"
#include "server/core/standards/judgement.h"
#include "server/core/tensor/inputs.h"
#include "server/core/tensor/shape_message.h"

namespace precision {
namespace {

constexpr size_t kMaxPathBytes = 4096;

Status CheckLabels(absl::Span<const TextField> texts, const CheckLimits& limits) {
  for (const auto& [name, text] : texts) {
    if (std::ssize(text) <= limits.max_label_bytes) continue;
    return OverLimit("{} has {} bytes, over max_label_bytes ({})", name, text.size(),
                     limits.max_label_bytes);
  }
  return OkStatus();
}

Status ValidateTensor(const v1::Tensor& tensor, const CheckLimits& limits) {
  if (tensor.source_case() == v1::Tensor::SOURCE_NOT_SET) {
    return Invalid("it has no source: set data, values, path, streamed_bytes or sha256");
  }
  if (tensor.streamed_bytes() < 0) return Invalid("streamed_bytes is negative");
  if (tensor.streamed_bytes() > limits.max_tensor_bytes) {
    return OverLimit("it has {} bytes, over max_tensor_bytes ({})", tensor.streamed_bytes(),
                     limits.max_tensor_bytes);
  }
  if (std::max(tensor.path().size(), tensor.origin().size()) > kMaxPathBytes) {
    return Invalid("its path or origin is longer than {} bytes", kMaxPathBytes);
  }
  if (!tensor.dtype().empty()) RETURN_IF_ERROR(FindDtype(tensor.dtype()).status());
  RETURN_IF_ERROR(ValidateScaling(tensor.scaling()));
  if (tensor.has_folder() && tensor.has_values()) return Invalid("values cannot be a folder");
  if (tensor.folder().files_size() > int64_t{kMaxTensorsPerFile})
    return OverLimit("the folder holds more than {} files", kMaxTensorsPerFile);
  for (const v1::Folder::File& file : tensor.folder().files()) {
    if (file.size() < 0 || file.name().size() > kMaxPathBytes)
      return Invalid("a file of the folder has a negative size, or a name of over {} bytes",
                     kMaxPathBytes);
  }
  return ValidateShape(ToDims(tensor.shape()));
}

Status ValidateSelection(const v1::Selection& selection, const CheckLimits& limits) {
  constexpr int kMaxPatterns = 1000;
  if (std::max({selection.only_size(), selection.skip_size(), selection.renames_size()}) >
      kMaxPatterns) {
    return OverLimit("there are more than {} patterns or renamings", kMaxPatterns);
  }
  if (selection.order_size() > int64_t{kMaxTensorsPerFile})
    return OverLimit("the order has more than {} names", kMaxTensorsPerFile);
  for (const auto* const patterns : {&selection.only(), &selection.skip()}) {
    for (const std::string& pattern : *patterns)
      RETURN_IF_ERROR(CheckLabels({{"a pattern", pattern}}, limits));
  }
  for (const v1::Selection::Rename& rename : selection.renames())
    RETURN_IF_ERROR(CheckLabels(TextFields(rename), limits));
  return OkStatus();
}

// `before` is the part before it, or null.
Status ValidateOutput(const v1::Output& output, const v1::Output* before,
                      const CheckLimits& limits) {
  if (output.has_criteria()) RETURN_IF_ERROR(ValidateCriteria(output.criteria()));
  RETURN_IF_ERROR(
      CheckLabels({{"a part's name", output.part()}, {"a join", output.join()}}, limits));
  RETURN_IF_ERROR(JoinRule::Parse(output.join()).status());
  for (const int input : InputsOf(output)) {
    if (before != nullptr && !IsGiven(TensorOf(output, input))) continue;
    if (before != nullptr && !IsGiven(TensorOf(*before, input)))
      return Invalid("{}: {} has one, but the part before it has none", InputName(input),
                     output.part());
    RETURN_IF_ERROR(Within(InputName(input), ValidateTensor(TensorOf(output, input), limits)));
    if (input > kGolden && TensorOf(output, input).has_scaling())
      return Invalid("{}: only an actual or a golden can have a scaling", InputName(input));
  }
  return OkStatus();
}

}  // namespace

Status CheckAvailable(const v1::Output& output) {
  for (const int input : InputsOf(output)) {
    const v1::Tensor& tensor = TensorOf(output, input);
    if (tensor.has_unavailable())
      return Within(InputName(input), Within(tensor.origin(), Invalid("{}", tensor.unavailable())));
  }
  return OkStatus();
}

Status ValidateSubject(const v1::CheckRequest& request, const CheckLimits& limits) {
  const v1::Subject& subject = request.subject();
  std::vector<TextField> names;
  if (request.has_subject()) names = TextFields(subject);
  std::erase_if(names, [](const TextField& field) { return field.name == "op_params"; });
  names.push_back({"request_id", request.request_id()});
  RETURN_IF_ERROR(CheckLabels(names, limits));
  int64_t label_bytes = 0;
  for (const auto& [key, value] : subject.labels())
    label_bytes += std::ssize(key) + std::ssize(value) + 8;
  if (std::max(label_bytes, std::ssize(subject.op_params())) > limits.max_text_bytes) {
    return OverLimit("op_params or the labels are over max_text_bytes ({})", limits.max_text_bytes);
  }
  return OkStatus();
}

Status ValidateRequest(const v1::CheckRequest& request, const CheckLimits& limits) {
  RETURN_IF_ERROR(ValidateSubject(request, limits));
  if (request.outputs().empty()) return Invalid("the request has no outputs");
  if (request.outputs_size() > limits.max_outputs) {
    return OverLimit("the request has {} outputs, over max_outputs ({})", request.outputs_size(),
                     limits.max_outputs);
  }
  if (request.max_samples() > limits.max_samples) {
    return OverLimit("{} samples are over max_samples ({})", request.max_samples(),
                     limits.max_samples);
  }
  RETURN_IF_ERROR(ValidateCriteria(request.criteria()));
  RETURN_IF_ERROR(Within("selection", ValidateSelection(request.selection(), limits)));
  if (!request.default_standard().empty())
    RETURN_IF_ERROR(
        Within("the default standard", FindStandard(request.default_standard()).status()));
  if (request.output_criteria_size() > limits.max_outputs)
    return OverLimit("output_criteria has more entries than max_outputs ({})", limits.max_outputs);
  for (const v1::OutputCriteria& entry : request.output_criteria()) {
    RETURN_IF_ERROR(CheckLabels({{"a pattern in output_criteria", entry.output()}}, limits));
    RETURN_IF_ERROR(Within(fmt::format("the criteria for \"{}\"", entry.output()),
                           ValidateCriteria(entry.criteria())));
    RETURN_IF_ERROR(CheckLabels({{"a join", entry.join()}}, limits));
    RETURN_IF_ERROR(JoinRule::Parse(entry.join()).status());
  }
  std::set<std::string> names;
  std::string name;
  for (int i = 0; i < request.outputs_size(); ++i) {
    const v1::Output* const before = Continues(request, i) ? &request.outputs(i - 1) : nullptr;
    if (before == nullptr) name = OutputName(request, i);
    RETURN_IF_ERROR(CheckLabels({{"an output's name", name}}, limits));
    if (before == nullptr && !names.insert(name).second)
      return Invalid("two outputs are named \"{}\"", name);
    Status valid = request.keep_going() ? OkStatus() : CheckAvailable(request.outputs(i));
    if (valid.ok()) valid = ValidateOutput(request.outputs(i), before, limits);
    if (!valid.ok()) return Within(OutputContext(name), valid);
  }
  return OkStatus();
}

}  // namespace precision
