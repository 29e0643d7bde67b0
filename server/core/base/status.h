// Making and passing on errors.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <fmt/format.h>

#include <string>
#include <string_view>
#include <utility>

namespace precision {

using absl::OkStatus;
using absl::Status;
using absl::StatusCode;
using absl::StatusOr;

template <typename... Args>
Status Error(StatusCode code, fmt::format_string<Args...> format, Args&&... args) {
  return {code, fmt::format(format, std::forward<Args>(args)...)};
}

// The input is wrong, and the same input will fail again.
template <typename... Args>
Status Invalid(fmt::format_string<Args...> format, Args&&... args) {
  return Error(StatusCode::kInvalidArgument, format, std::forward<Args>(args)...);
}

// The input is over a stated limit.
template <typename... Args>
Status OverLimit(fmt::format_string<Args...> format, Args&&... args) {
  return Error(StatusCode::kResourceExhausted, format, std::forward<Args>(args)...);
}

inline std::string Message(const Status& status) { return std::string(status.message()); }

// Puts "context: " before the message of an error. OK and an empty context change nothing.
Status Within(std::string_view context, const Status& status);

template <typename T>
StatusOr<T> Within(std::string_view context, StatusOr<T> result) {
  if (result.ok()) return result;
  return Within(context, result.status());
}

// Describes the errno `number` from a call on a user's file. Faults of this machine, such as
// running out of descriptors, become UNAVAILABLE so that they never read as the user's mistake.
Status FileError(int number);

// Whether the caller's input, and not the service, is why no verdict was reached.
bool IsBadInput(const Status& status);

}  // namespace precision

#define PRECISION_JOIN_TOKENS(a, b) a##b
#define PRECISION_UNIQUE(name, line) PRECISION_JOIN_TOKENS(name, line)

#define RETURN_IF_ERROR(expression)                                       \
  do {                                                                    \
    if (::absl::Status macro_status = (expression); !macro_status.ok()) { \
      return macro_status;                                                \
    }                                                                     \
  } while (false)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define ASSIGN_OR_RETURN(target, expression)               \
  auto PRECISION_UNIQUE(result_, __LINE__) = (expression); \
  if (!PRECISION_UNIQUE(result_, __LINE__).ok()) {         \
    return PRECISION_UNIQUE(result_, __LINE__).status();   \
  }                                                        \
  target = *std::move(PRECISION_UNIQUE(result_, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)
