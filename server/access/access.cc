#include "server/access/access.h"

#include <absl/strings/escaping.h>
#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "server/base/text.h"

namespace precision {
namespace {

using Bio = std::unique_ptr<BIO, decltype(&BIO_free)>;
using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;

Bio ReadFrom(const std::string& pem) {
  return {BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free};
}

std::vector<Certificate> ReadCertificates(const std::string& pem) {
  const Bio bio = ReadFrom(pem);
  std::vector<Certificate> certificates;
  while (X509* const next = PEM_read_bio_X509(bio.get(), nullptr, nullptr, nullptr)) {
    certificates.emplace_back(next, X509_free);
  }
  ERR_clear_error();
  return certificates;
}

StatusOr<TlsMaterial> ParseTls(const std::vector<std::string>& files) {
  TlsMaterial tls{files[0],
                  files[1],
                  files.size() > 2 ? files[2] : "",
                  {SSL_CTX_new(TLS_server_method()), SSL_CTX_free}};
  SSL_CTX* const context = tls.context.get();
  const std::vector<Certificate> chain = ReadCertificates(tls.certificate_chain);
  if (chain.empty() || SSL_CTX_use_certificate(context, chain[0].get()) != 1) {
    return Invalid("it holds no usable PEM certificate");
  }
  for (size_t i = 1; i < chain.size(); ++i) SSL_CTX_add1_chain_cert(context, chain[i].get());
  // The empty passphrase keeps OpenSSL from prompting on a terminal.
  char no_passphrase[] = "";
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      PEM_read_bio_PrivateKey(ReadFrom(tls.key).get(), nullptr, nullptr, no_passphrase),
      EVP_PKEY_free);
  if (key == nullptr || SSL_CTX_use_PrivateKey(context, key.get()) != 1 ||
      SSL_CTX_check_private_key(context) != 1) {
    ERR_clear_error();
    return Invalid("--tls-key is not this certificate's unencrypted PEM key");
  }
  const std::vector<Certificate> authorities = ReadCertificates(tls.client_ca);
  if (files.size() > 2 && authorities.empty())
    return Invalid("--tls-client-ca holds no certificate");
  for (const Certificate& authority : authorities) {
    X509_STORE_add_cert(SSL_CTX_get_cert_store(context), authority.get());
  }
  return tls;
}

std::vector<std::string> Given(std::vector<std::string> paths) {
  std::erase(paths, "");
  return paths;
}

bool IsLoopback(const std::string& host) {
  in_addr v4{};
  in6_addr v6{};
  return host == "localhost" ||
         (inet_pton(AF_INET, host.c_str(), &v4) == 1 && ntohl(v4.s_addr) >> 24 == 127) ||
         (inet_pton(AF_INET6, host.c_str(), &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6));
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
  RETURN_IF_ERROR(tokens.status());
  RETURN_IF_ERROR(tls.status());
  return *tokens || *tls;
}

Status Access::CheckListenAddress(const std::string& address) const {
  ASSIGN_OR_RETURN(const HostPort parsed, ParseHostPort(address));
  const bool identified = mutual_tls() || !options_.token_file.empty();
  if (IsLoopback(parsed.host) || options_.insecure || (identified && tls() != nullptr)) {
    return OkStatus();
  }
  return Invalid(
      "{} is beyond loopback, which needs TLS (--tls-cert, --tls-key) with --token-file or "
      "--tls-client-ca; pass --insecure to do without",
      address);
}

Status Access::Authorize(std::string_view authorization, bool has_client_certificate,
                         Permission needed) const {
  if (mutual_tls() && !has_client_certificate) {
    return absl::UnauthenticatedError("this server needs a client certificate");
  }
  if (options_.token_file.empty()) return OkStatus();
  return tokens_.get()->Check(TokenIn(authorization), needed);
}

}  // namespace precision
