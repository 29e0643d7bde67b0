#include "server/core/base/address.h"

#include <arpa/inet.h>

#include <optional>

#include "server/core/base/numbers.h"

namespace precision {

bool HostPort::IsLoopback() const {
  in_addr v4{};
  in6_addr v6{};
  return host == "localhost" ||
         (inet_pton(AF_INET, host.c_str(), &v4) == 1 && ntohl(v4.s_addr) >> 24 == 127) ||
         (inet_pton(AF_INET6, host.c_str(), &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6));
}

std::string HostPort::Text() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

StatusOr<HostPort> ParseHostPort(std::string_view address) {
  const size_t colon = address.rfind(':');
  const std::optional<int64_t> port = ParseInteger(address.substr(colon + 1));
  if (colon == std::string_view::npos || colon == 0 || !port || *port < 0 || *port > 65535) {
    return Invalid("\"{}\" is not HOST:PORT", address);
  }
  std::string_view host = address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  return HostPort{std::string(host), static_cast<int>(*port)};
}

}  // namespace precision
