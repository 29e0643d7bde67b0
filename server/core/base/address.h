// HOST:PORT as text.
#pragma once

#include <string>
#include <string_view>

#include "server/core/base/status.h"

namespace precision {

struct HostPort {
  std::string host;  // Without the brackets of an IPv6 address.
  int port = 0;

  std::string Text() const;
  bool IsLoopback() const;
};
StatusOr<HostPort> ParseHostPort(std::string_view address);

}  // namespace precision
