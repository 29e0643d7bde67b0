// Loaded into a server with LD_PRELOAD, this makes its disk misbehave. The files in the folder
// $PRECISION_TEST_FAULTS are the switches:
//
//   hang   A read of a file named *.slow waits until the switch is removed. Each thread that waits
//          creates hanging.<its id>.
//   full   Every positioned write, which is how the spool, the goldens and SQLite write, gets
//          ENOSPC.
//   smb    There are no hard links.
//   unsure A sync fails, so what was written would not survive a power cut.
//   syncs  A sync takes 50 ms, and adds the path of its file to the switch.

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <string>

namespace {

std::string Switch(const std::string& name) {
  return std::getenv("PRECISION_TEST_FAULTS") + ("/" + name);
}

bool IsOn(const char* name) { return access(Switch(name).c_str(), F_OK) == 0; }

std::string PathOf(int fd) {
  std::array<char, 4096> path = {};
  const std::string link = "/proc/self/fd/" + std::to_string(fd);
  return readlink(link.c_str(), path.data(), path.size() - 1) > 0 ? path.data() : "";
}

bool IsSlow(int fd) { return PathOf(fd).ends_with(".slow"); }

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved.
extern "C" ssize_t pread(int fd, void* out, size_t size, off_t offset) {
  if (offset > 0 && IsOn("hang") && IsSlow(fd)) {
    close(creat(Switch("hanging." + std::to_string(gettid())).c_str(), 0600));
    while (IsOn("hang")) usleep(5000);
  }
  return syscall(SYS_pread64, fd, out, size, offset);
}

// Such a file is on a network mount, and so is never mapped.
extern "C" int fstatfs(int fd, struct statfs* system) {
  const auto result = static_cast<int>(syscall(SYS_fstatfs, fd, system));
  if (IsSlow(fd)) system->f_type = NFS_SUPER_MAGIC;
  return result;
}

extern "C" int link(const char* from, const char* to) {
  if (!IsOn("smb")) return linkat(AT_FDCWD, from, AT_FDCWD, to, 0);
  errno = EOPNOTSUPP;
  return -1;
}

extern "C" ssize_t pwrite(int fd, const void* bytes, size_t size, off_t offset) {
  if (!IsOn("full")) return syscall(SYS_pwrite64, fd, bytes, size, offset);
  errno = ENOSPC;
  return -1;
}

extern "C" ssize_t pwrite64(int fd, const void* bytes, size_t size, off_t offset) {
  return pwrite(fd, bytes, size, offset);
}

extern "C" int fsync(int fd) {
  if (IsOn("syncs")) {
    std::ofstream(Switch("syncs"), std::ios::app) << PathOf(fd) + "\n";
    usleep(50'000);
  }
  if (!IsOn("unsure")) return static_cast<int>(syscall(SYS_fsync, fd));
  errno = EIO;
  return -1;
}

extern "C" int fdatasync(int fd) { return fsync(fd); }
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
