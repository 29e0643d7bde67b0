#include "server/core/base/status.h"

#include <cerrno>
#include <system_error>

namespace precision {

Status Within(std::string_view context, const Status& status) {
  if (status.ok() || context.empty()) return status;
  Status wider = Error(status.code(), "{}: {}", context, Message(status));
  status.ForEachPayload([&](auto type, const absl::Cord& bytes) { wider.SetPayload(type, bytes); });
  return wider;
}

Status FileError(int number) {
  const std::string text = std::generic_category().message(number);
  switch (number) {
    case ENOENT:
    case ENOTDIR:
      return absl::NotFoundError(text);
    case EACCES:
    case EPERM:
      return absl::PermissionDeniedError(text);
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
    case ENXIO:
    case EINVAL:
      return absl::InvalidArgumentError(text);
    case ESTALE:
      return absl::AbortedError(text);
    default:
      return absl::UnavailableError(text);
  }
}

bool IsBadInput(const Status& status) {
  switch (status.code()) {
    case StatusCode::kInvalidArgument:
    case StatusCode::kNotFound:
    case StatusCode::kPermissionDenied:
    case StatusCode::kAborted:
    case StatusCode::kResourceExhausted:
      return true;
    default:
      return false;
  }
}

}  // namespace precision
