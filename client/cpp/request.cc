#include "client/cpp/request.h"

#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

#include "client/cpp/folder_files.h"
#include "server/core/base/escape.h"
#include "server/core/base/text.h"
#include "server/core/check/text_fields.h"
#include "server/core/tensor/inputs.h"

namespace precision {
namespace {

void CleanTexts(google::protobuf::Message& message) {
  ChangeTexts(message, [](const TextField& field) {
    return field.name == "path" ? std::string(field.text) : ValidUtf8(field.text);
  });
}

template <typename Map>
Map WithCleanKeys(const Map& map) {
  Map clean;
  for (const auto& entry : map) clean[ValidUtf8(entry.first)] = entry.second;
  return clean;
}

void Clean(v1::Criteria& criteria) {
  CleanTexts(criteria);
  *criteria.mutable_params() = WithCleanKeys(criteria.params());
}

void Clean(v1::Subject& subject) {
  CleanTexts(subject);
  *subject.mutable_labels() = WithCleanKeys(subject.labels());
  for (auto& label : *subject.mutable_labels()) label.second = ValidUtf8(label.second);
}

void Clean(v1::Selection& selection) {
  for (auto* const names :
       {selection.mutable_only(), selection.mutable_skip(), selection.mutable_order()}) {
    for (std::string& name : *names) name = ValidUtf8(name);
  }
  for (v1::Selection::Rename& rename : *selection.mutable_renames()) CleanTexts(rename);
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
  CleanTexts(tensor);
  if (tensor.has_scaling()) CleanTexts(*tensor.mutable_scaling());
  if (!tensor.has_path()) return;
  tensor.set_path(Absolute(tensor.path()));
  if (!tensor.has_folder() || !tensor.folder().files().empty()) return;
  if (StatusOr<v1::Folder> folder = ListFiles(tensor.path()); folder.ok()) {
    *tensor.mutable_folder() = *std::move(folder);
    std::error_code error;
    tensor.set_file_id(ValidUtf8(std::filesystem::canonical(tensor.path(), error).native()));
  } else {
    tensor.set_origin(ValidUtf8(tensor.path()));
    tensor.set_unavailable(Message(folder.status()));
  }
}

}  // namespace

v1::CheckRequest Normalised(const Case& what) {
  v1::CheckRequest request = what.request();
  if (const char* const standard = std::getenv("PRECISION_STANDARD");
      standard != nullptr && request.default_standard().empty()) {
    request.set_default_standard(std::string(Trim(standard)));
  }
  CleanTexts(request);
  for (v1::OutputCriteria& entry : *request.mutable_output_criteria()) {
    CleanTexts(entry);
    Clean(*entry.mutable_criteria());
  }
  Clean(*request.mutable_subject());
  if (request.has_selection()) Clean(*request.mutable_selection());
  Clean(*request.mutable_criteria());
  for (v1::Output& output : *request.mutable_outputs()) {
    CleanTexts(output);
    if (output.has_criteria()) Clean(*output.mutable_criteria());
    for (const int input : InputsOf(output)) Clean(MutableTensorOf(output, input));
  }
  return request;
}

StatusOr<SourcePtr> LentBytes(const Case& what, int output, int input) {
  const std::string_view memory = what.Memory(output, input);
  if (std::ssize(memory) != TensorOf(what.request().outputs(output), input).streamed_bytes()) {
    return Invalid("it has streamed_bytes, but that memory was not lent with AddOutput");
  }
  return BorrowBytes(memory);
}

}  // namespace precision
