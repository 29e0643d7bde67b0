#include "client/cpp/request.h"

#include <filesystem>

#include "server/base/text.h"
#include "server/check/naming.h"

namespace precision {
namespace {

void Clean(std::initializer_list<std::string*> texts) {
  for (std::string* const text : texts) *text = ValidUtf8(*text);
}

template <typename Map>
Map WithCleanKeys(const Map& map) {
  Map clean;
  for (const auto& entry : map) clean[ValidUtf8(entry.first)] = entry.second;
  return clean;
}

void Clean(v1::Criteria& criteria) {
  Clean({criteria.mutable_standard(), criteria.mutable_op_type(), criteria.mutable_judge_as()});
  *criteria.mutable_params() = WithCleanKeys(criteria.params());
}

void Clean(v1::Subject& subject) {
  Clean({subject.mutable_op(), subject.mutable_device(), subject.mutable_case_name(),
         subject.mutable_build(), subject.mutable_op_params(), subject.mutable_project(),
         subject.mutable_branch(), subject.mutable_run_id(), subject.mutable_host()});
  *subject.mutable_labels() = WithCleanKeys(subject.labels());
  for (auto& label : *subject.mutable_labels()) Clean({&label.second});
}

// ".." stays, since what it means depends on the links before it.
std::string Absolute(const std::string& path) {
  std::error_code error;
  const std::filesystem::path absolute = std::filesystem::absolute(path, error);
  if (error) return path;
  std::filesystem::path tidy;
  for (const auto& part : absolute) {
    if (part != ".") tidy /= part;
  }
  return tidy;
}

void Clean(v1::Tensor& tensor) {
  Clean({tensor.mutable_dtype(), tensor.mutable_format(), tensor.mutable_key(),
         tensor.mutable_origin()});
  if (tensor.has_unavailable()) Clean({tensor.mutable_unavailable()});
  if (tensor.has_path()) tensor.set_path(Absolute(tensor.path()));
}

}  // namespace

v1::CheckRequest Normalised(const Case& what) {
  v1::CheckRequest request = what.request();
  Clean({request.mutable_request_id()});
  Clean(*request.mutable_subject());
  Clean(*request.mutable_criteria());
  for (v1::Output& output : *request.mutable_outputs()) {
    Clean({output.mutable_name()});
    if (output.has_criteria()) Clean(*output.mutable_criteria());
    for (int role = 0; role < RoleCount(output); ++role) Clean(MutableTensorOf(output, role));
  }
  return request;
}

StatusOr<SourcePtr> LentBytes(const Case& what, int output, int role) {
  const std::string_view memory = what.Memory(output, role);
  if (std::ssize(memory) != TensorOf(what.request().outputs(output), role).streamed_bytes()) {
    return Invalid("it has streamed_bytes, but that memory was not lent with AddOutput");
  }
  return BorrowBytes(memory);
}

}  // namespace precision
