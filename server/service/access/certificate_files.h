#pragma once

#include <string>

#include "server/core/base/descriptor.h"
#include "server/service/access/tls.h"

namespace precision {

// Copies in memory of certificates that have been checked. gRPC can reload only by watching files,
// and drops its certificate, or aborts, when it meets a bad one; so it watches these. One caller at
// a time.
class CertificateFiles {
 public:
  // Each file changes in one step.
  Status Set(const TlsMaterial& tls);

  // The chain and its key are one file, so that they never disagree.
  std::string identity_path() const;
  std::string authorities_path() const;

 private:
  Status Replace(Descriptor& file, const std::string& content);

  Descriptor identity_;
  Descriptor authorities_;
  int64_t generation_ = 0;
};

}  // namespace precision
