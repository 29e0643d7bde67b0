#include "server/service/history/request_sizes.h"

#include <string>
#include <vector>

namespace precision {
namespace {

namespace pb = google::protobuf;

constexpr size_t kMaxTextBytes = 2048;  // The most that max_label_bytes can be.
constexpr int kMaxTexts = 1000;

Status CheckTexts(const pb::Message& message, const pb::FieldDescriptor& field) {
  const pb::Reflection& reflection = *message.GetReflection();
  const std::string name(field.name());
  const int count = field.is_repeated() ? reflection.FieldSize(message, &field) : 1;
  if (count > kMaxTexts)
    return OverLimit("{} has {} entries, over the limit of {}", name, count, kMaxTexts);
  for (int i = 0; i < count; ++i) {
    const size_t size = field.is_repeated()
                            ? reflection.GetRepeatedString(message, &field, i).size()
                            : reflection.GetString(message, &field).size();
    if (size > kMaxTextBytes)
      return OverLimit("{} has {} bytes, over the limit of {}", name, size, kMaxTextBytes);
  }
  return OkStatus();
}

}  // namespace

// NOLINTNEXTLINE(misc-no-recursion): no request holds a message of its own type.
Status CheckSizes(const pb::Message& request) {
  std::vector<const pb::FieldDescriptor*> fields;
  request.GetReflection()->ListFields(request, &fields);
  for (const pb::FieldDescriptor* const field : fields) {
    if (field->type() == pb::FieldDescriptor::TYPE_STRING)
      RETURN_IF_ERROR(CheckTexts(request, *field));
    if (field->type() == pb::FieldDescriptor::TYPE_MESSAGE && !field->is_repeated())
      RETURN_IF_ERROR(CheckSizes(request.GetReflection()->GetMessage(request, field)));
  }
  return OkStatus();
}

}  // namespace precision
