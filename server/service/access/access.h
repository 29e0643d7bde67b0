// Who may call the server, and the certificates that it presents.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "server/service/access/certificate_files.h"
#include "server/service/access/tls.h"
#include "server/service/access/tokens.h"
#include "server/service/runtime/reloadable.h"

namespace precision {

struct AccessOptions {
  std::string tls_cert;
  std::string tls_key;
  std::string tls_client_ca;
  std::string token_file;
  bool insecure = false;
};

// Safe from any thread.
class Access {
 public:
  static StatusOr<std::unique_ptr<Access>> Create(const AccessOptions& options);

  // Refuses an address beyond loopback unless callers are both encrypted and identified, or the
  // operator chose to do without.
  Status CheckListenAddress(const std::string& address) const;

  // `authorization` is the header's value: "Bearer TOKEN", or Basic with the token as the password.
  // The TLS handshake lets a client without a certificate through, so that health checks stay
  // open; this is where it is turned away.
  StatusOr<Principal> Authorize(std::string_view authorization, bool has_client_certificate,
                                Permission needed) const;

  // Rereads the files and returns whether any changed. What is in a bad file stays as it was.
  // One caller at a time.
  StatusOr<bool> Reload();

  // Null without TLS.
  std::shared_ptr<const TlsMaterial> tls() const { return tls_.get(); }
  const CertificateFiles& certificate_files() const { return certificate_files_; }
  bool mutual_tls() const { return !options_.tls_client_ca.empty(); }

 private:
  explicit Access(const AccessOptions& options);

  const AccessOptions options_;
  Reloadable<Tokens> tokens_;
  Reloadable<TlsMaterial> tls_;
  CertificateFiles certificate_files_;
};

}  // namespace precision
