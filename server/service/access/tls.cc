#include "server/service/access/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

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
  // Any other reason to stop than the end means that the file is damaged or half written.
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) certificates.clear();
  ERR_clear_error();
  return certificates;
}

}  // namespace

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

}  // namespace precision
