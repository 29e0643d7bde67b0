#include "client/cli/crash_log.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <optional>
#include <string_view>

#include "server/core/base/descriptor.h"
#include "server/core/base/text_file.h"
#include "server/core/check/crash.h"

namespace precision {
namespace {

// Even in UTF-32, this is as much text as a check takes.
constexpr int64_t kEndBytes = 4 * kSentLogBytes;

// How many of `size` bytes come before the end. It cuts no unit of UTF-16 or UTF-32 in two.
int64_t BeforeEnd(int64_t size) { return size > kEndBytes ? (size - kEndBytes) / 4 * 4 : 0; }

StatusOr<std::string> ReadEnd(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat info = {};
  if (!file.valid() || fstat(file.get(), &info) != 0) return FileError(errno);
  std::string end;
  std::optional<TextEncoding> encoding;
  std::array<char, 16384> buffer;
  while (const ssize_t got = read(file.get(), buffer.data(), buffer.size())) {
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) return FileError(errno);
    end.append(buffer.data(), got);
    if (BeforeEnd(std::ssize(end)) == 0) continue;
    if (!encoding) {
      encoding.emplace(end);
      const int64_t start = S_ISREG(info.st_mode) ? BeforeEnd(info.st_size) : 0;
      if (start > 0 && lseek(file.get(), start, SEEK_SET) == start) end.clear();
    }
    end.erase(0, BeforeEnd(std::ssize(end)));
  }
  return encoding ? encoding->Decode(end) : DecodeTextFile(end);
}

}  // namespace

std::string ReadCrashLog(const std::string& path) {
  const StatusOr<std::string> end = Within(path, ReadEnd(path));
  return end.ok() ? *end : "its log cannot be read: " + Message(end.status());
}

}  // namespace precision
