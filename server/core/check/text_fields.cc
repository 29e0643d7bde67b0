#include "server/core/check/text_fields.h"

namespace precision {
namespace {

namespace pb = google::protobuf;

bool IsText(const pb::FieldDescriptor* field) {
  return field != nullptr && field->type() == pb::FieldDescriptor::TYPE_STRING &&
         !field->is_repeated();
}

}  // namespace

std::vector<TextField> TextFields(const pb::Message& message) {
  std::vector<TextField> fields;
  std::string unused;  // Only a cord is copied to it.
  const pb::Descriptor& type = *message.GetDescriptor();
  const pb::Reflection& reflection = *message.GetReflection();
  for (int i = 0; i < type.field_count(); ++i) {
    const pb::FieldDescriptor* const field = type.field(i);
    if (!IsText(field)) continue;
    const std::string& text = reflection.GetStringReference(message, field, &unused);
    if (!text.empty()) fields.push_back({field->name(), text});
  }
  return fields;
}

void ChangeTexts(pb::Message& message, absl::FunctionRef<std::string(const TextField&)> change) {
  for (const TextField& field : TextFields(message)) {
    if (const std::string text = change(field); text != field.text)
      SetText(message, field.name, text);
  }
}

void SetText(pb::Message& message, std::string_view name, std::string_view text) {
  const pb::FieldDescriptor* const field =
      message.GetDescriptor()->FindFieldByName(std::string(name));
  if (IsText(field)) message.GetReflection()->SetString(&message, field, std::string(text));
}

void CopyTexts(const pb::Message& from, pb::Message& to) {
  for (const auto& [name, text] : TextFields(from)) SetText(to, name, text);
}

}  // namespace precision
