#include "server/service/access/certificate_files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <utility>

namespace precision {

Status CertificateFiles::Replace(Descriptor& file, const std::string& content) {
  Descriptor next(memfd_create("certificates", MFD_CLOEXEC));
  if (!next.valid()) return FileError(errno);
  RETURN_IF_ERROR(next.WriteAt(0, content));
  // By the time of a file, in seconds, the watcher tells that it changed between two reads.
  const std::array<timespec, 2> times = {{{}, {++generation_, 0}}};
  if (futimens(next.get(), times.data()) != 0) return FileError(errno);
  if (file.valid())
    return dup3(next.get(), file.get(), O_CLOEXEC) < 0 ? FileError(errno) : OkStatus();
  file = std::move(next);
  return OkStatus();
}

Status CertificateFiles::Set(const TlsMaterial& tls) {
  RETURN_IF_ERROR(Replace(identity_, tls.certificate_chain + "\n" + tls.key));
  return tls.client_ca.empty() ? OkStatus() : Replace(authorities_, tls.client_ca);
}

std::string CertificateFiles::identity_path() const {
  return fmt::format("/proc/self/fd/{}", identity_.get());
}

std::string CertificateFiles::authorities_path() const {
  return authorities_.valid() ? fmt::format("/proc/self/fd/{}", authorities_.get()) : "";
}

}  // namespace precision
