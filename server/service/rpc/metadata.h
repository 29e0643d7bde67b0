// What a caller has sent beside its messages.
#pragma once

#include <grpcpp/server_context.h>

#include <string_view>

namespace precision {

// Empty if the caller has not sent it. It lasts as long as the context.
inline std::string_view MetadataOf(const grpc::ServerContextBase& context, const char* key) {
  const auto found = context.client_metadata().find(key);
  if (found == context.client_metadata().end()) return "";
  return {found->second.data(), found->second.size()};
}

}  // namespace precision
