#include "server/core/tensor/mapping.h"

#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

namespace precision {
namespace {

// The page cache can lend a huge page whole only to a mapping that covers it.
constexpr int64_t kHugePage = 2 << 20;

struct Window {
  uint8_t* begin;
  size_t size;
  std::atomic<bool>* lost;
};

std::atomic<bool> allowed = false;
// The signal goes to the thread that touched the page, so the handler needs no lock.
constinit thread_local std::array<Window, 8> windows = {};

void OnBusError(int number, siginfo_t* info, void* /*context*/) {
  const auto address = reinterpret_cast<uintptr_t>(info->si_addr);
  for (const Window& window : windows) {
    if (info->si_code <= 0 || address - reinterpret_cast<uintptr_t>(window.begin) >= window.size)
      continue;
    *window.lost = true;
    if (mmap(window.begin, window.size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
             0) != MAP_FAILED)
      return;
  }
  std::signal(number, SIG_DFL);
  std::raise(number);
}

// A file system that cannot tell, as tmpfs cannot, is taken to have the byte at hand.
bool IsCached(int fd, int64_t offset) {
  uint8_t byte = 0;
  const iovec into{&byte, 1};
  return preadv2(fd, &into, 1, offset, RWF_NOWAIT) == 1 || errno == EOPNOTSUPP;
}

}  // namespace

void AllowMapping() {
  struct sigaction action {};
  action.sa_sigaction = OnBusError;
  action.sa_flags = SA_SIGINFO;
  allowed = sigaction(SIGBUS, &action, nullptr) == 0;
}

bool MayMap(int fd) {
  constexpr std::array<uint32_t, 6> kLocal = {EXT4_SUPER_MAGIC,  XFS_SUPER_MAGIC,
                                              BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC,
                                              TMPFS_MAGIC,       OVERLAYFS_SUPER_MAGIC};
  struct statfs system {};
  return allowed && fstatfs(fd, &system) == 0 &&
         std::ranges::count(kLocal, static_cast<uint32_t>(system.f_type)) > 0;
}

std::shared_ptr<const uint8_t> MapWindow(int fd, int64_t offset, int64_t size,
                                         std::atomic<bool>& lost) {
  Window* const window = std::ranges::find(windows, size_t{0}, &Window::size);
  if (window == windows.end() || !IsCached(fd, offset + size - 1)) return nullptr;
  const int64_t lead = offset % kHugePage;
  const size_t length = (lead + size + kHugePage - 1) / kHugePage * kHugePage;
  void* const mapped = mmap(nullptr, length, PROT_READ, MAP_SHARED, fd, offset - lead);
  if (mapped == MAP_FAILED) return nullptr;
  *window = {static_cast<uint8_t*>(mapped), length, &lost};
  std::atomic_signal_fence(std::memory_order_seq_cst);
  return {window->begin + lead, [window](const uint8_t* /*bytes*/) {
            munmap(window->begin, window->size);
            *window = {};
          }};
}

bool HasHugePages(const uint8_t* window, int64_t size) {
  const auto faults = [] {
    rusage usage{};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_minflt;
  };
  // The two lie in one huge page, and further apart than a fault maps small ones.
  constexpr uintptr_t kApart = 128 << 10;
  const volatile uint8_t* first = window + size / 2;
  first -= reinterpret_cast<uintptr_t>(first) % (2 * kApart);
  [[maybe_unused]] const uint8_t one = first[0];
  const auto before = faults();
  [[maybe_unused]] const uint8_t other = first[kApart];
  return faults() == before;
}

}  // namespace precision
