#include "server/check/limits.h"

#include <set>

#include "server/check/naming.h"
#include "server/standards/judgement.h"

namespace precision {
namespace {

constexpr size_t kMaxPathBytes = 4096;

using NamedText = std::pair<std::string_view, std::string_view>;

Status CheckLabels(std::initializer_list<NamedText> texts, const CheckLimits& limits) {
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
  if (tensor.has_unavailable()) return Within(tensor.origin(), Invalid("{}", tensor.unavailable()));
  if (tensor.streamed_bytes() < 0) return Invalid("streamed_bytes is negative");
  if (tensor.streamed_bytes() > limits.max_tensor_bytes) {
    return OverLimit("it has {} bytes, over max_tensor_bytes ({})", tensor.streamed_bytes(),
                     limits.max_tensor_bytes);
  }
  if (std::max(tensor.path().size(), tensor.origin().size()) > kMaxPathBytes) {
    return Invalid("its path or origin is longer than {} bytes", kMaxPathBytes);
  }
  if (!tensor.dtype().empty()) RETURN_IF_ERROR(FindDtype(tensor.dtype()).status());
  return ValidateShape(ToDims(tensor.shape()));
}

Status ValidateOutput(const v1::Output& output, const CheckLimits& limits) {
  if (output.has_criteria()) RETURN_IF_ERROR(ValidateCriteria(output.criteria()));
  for (int role = 0; role < RoleCount(output); ++role) {
    RETURN_IF_ERROR(Within(RoleName(role), ValidateTensor(TensorOf(output, role), limits)));
  }
  return OkStatus();
}

}  // namespace

Status ValidateSubject(const v1::CheckRequest& request, const CheckLimits& limits) {
  const v1::Subject& subject = request.subject();
  RETURN_IF_ERROR(CheckLabels({{"request_id", request.request_id()},
                               {"op", subject.op()},
                               {"device", subject.device()},
                               {"case_name", subject.case_name()},
                               {"build", subject.build()},
                               {"project", subject.project()},
                               {"branch", subject.branch()},
                               {"run_id", subject.run_id()},
                               {"host", subject.host()}},
                              limits));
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
  std::set<std::string> names;
  for (int i = 0; i < request.outputs_size(); ++i) {
    const std::string name = OutputName(request, i);
    RETURN_IF_ERROR(CheckLabels({{"an output's name", name}}, limits));
    if (!names.insert(name).second) return Invalid("two outputs are named \"{}\"", name);
    RETURN_IF_ERROR(Within(OutputContext(name), ValidateOutput(request.outputs(i), limits)));
  }
  return OkStatus();
}

}  // namespace precision
