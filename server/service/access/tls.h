// Checking certificates and keys before they are used.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "server/core/base/status.h"

struct ssl_ctx_st;

namespace precision {

// Certificates that OpenSSL has accepted.
struct TlsMaterial {
  std::string certificate_chain;  // Each as PEM.
  std::string key;
  std::string client_ca;  // Empty without mutual TLS.
  std::shared_ptr<ssl_ctx_st> context;
};

// `files` holds the chain, its key and, for mutual TLS, the authorities.
StatusOr<TlsMaterial> ParseTls(const std::vector<std::string>& files);

}  // namespace precision
