// The text in a message, whatever its fields are: those that are single strings and not empty.
#pragma once

#include <absl/functional/function_ref.h>
#include <google/protobuf/message.h>

#include <string>
#include <string_view>
#include <vector>

namespace precision {

struct TextField {
  std::string_view name;
  std::string_view text;
};

// They last as long as the message is unchanged.
std::vector<TextField> TextFields(const google::protobuf::Message& message);

void ChangeTexts(google::protobuf::Message& message,
                 absl::FunctionRef<std::string(const TextField&)> change);

// Does nothing if the message has no such field.
void SetText(google::protobuf::Message& message, std::string_view name, std::string_view text);

// Copies the fields that both kinds of message have.
void CopyTexts(const google::protobuf::Message& from, google::protobuf::Message& to);

}  // namespace precision
