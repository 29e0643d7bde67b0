#include "server/service/access/access.h"

#include <absl/strings/escaping.h>

#include <vector>

#include "server/core/base/address.h"
#include "server/core/base/text.h"

namespace precision {
namespace {

std::vector<std::string> Given(std::vector<std::string> paths) {
  std::erase(paths, "");
  return paths;
}

std::string TokenIn(std::string_view authorization) {
  const size_t gap = authorization.find(' ');
  if (gap == std::string_view::npos) return "";
  const std::string scheme = Lowercase(authorization.substr(0, gap));
  std::string value(Trim(authorization.substr(gap)));
  if (scheme == "bearer") return value;
  std::string pair;
  if (scheme != "basic" || !absl::Base64Unescape(value, &pair)) return "";
  return pair.substr(pair.find(':') + 1);
}

}  // namespace

Access::Access(const AccessOptions& options)
    : options_(options),
      tokens_(Given({options.token_file}),
              [](const auto& files) { return Tokens::Parse(files[0]); }),
      tls_(Given({options.tls_cert, options.tls_key, options.tls_client_ca}), ParseTls) {}

StatusOr<std::unique_ptr<Access>> Access::Create(const AccessOptions& options) {
  if (options.tls_cert.empty() != options.tls_key.empty() ||
      (options.tls_cert.empty() && !options.tls_client_ca.empty())) {
    return Invalid("TLS needs both --tls-cert and --tls-key");
  }
  std::unique_ptr<Access> access(new Access(options));
  RETURN_IF_ERROR(access->Reload().status());
  return access;
}

StatusOr<bool> Access::Reload() {
  const StatusOr<bool> tokens = tokens_.Reload();
  const StatusOr<bool> tls = tls_.Reload();
  if (tls.value_or(false)) RETURN_IF_ERROR(certificate_files_.Set(*tls_.get()));
  RETURN_IF_ERROR(tokens.status());
  RETURN_IF_ERROR(tls.status());
  return *tokens || *tls;
}

Status Access::CheckListenAddress(const std::string& address) const {
  ASSIGN_OR_RETURN(const HostPort parsed, ParseHostPort(address));
  const bool identified = mutual_tls() || !options_.token_file.empty();
  if (parsed.IsLoopback() || options_.insecure || (identified && tls() != nullptr)) {
    return OkStatus();
  }
  return Invalid(
      "{} is beyond loopback, which needs TLS (--tls-cert, --tls-key) with --token-file or "
      "--tls-client-ca; pass --insecure to do without",
      address);
}

StatusOr<Principal> Access::Authorize(std::string_view authorization, bool has_client_certificate,
                                      Permission needed) const {
  if (mutual_tls() && !has_client_certificate) {
    return absl::UnauthenticatedError("this server needs a client certificate");
  }
  if (options_.token_file.empty()) return Principal::Unrestricted();
  return tokens_.get()->Check(TokenIn(authorization), needed);
}

}  // namespace precision
