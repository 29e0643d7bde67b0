#include "server/core/check/crash.h"

#include <absl/strings/str_replace.h>

#include <string>
#include <vector>

#include "server/core/base/escape.h"
#include "server/core/base/text.h"

namespace precision {
namespace {

constexpr size_t kKeptBytes = 8 << 10;
constexpr int kKeptLines = 100;
constexpr size_t kSummaryBytes = 200;
static_assert(kKeptBytes < kSentLogBytes);

// They end with the last that is not blank, and start with "..." if the log is cut.
std::vector<std::string> LastLines(std::string_view log) {
  bool cut = log.size() > kKeptBytes;
  if (cut) {
    log.remove_prefix(log.size() - kKeptBytes);
    // The rest of a character that was cut in two.
    for (int i = 0; i < 3 && (log[0] & 0xC0) == 0x80; ++i) log.remove_prefix(1);
  }
  const std::string plain = absl::StrReplaceAll(absl::StripTrailingAsciiWhitespace(Absl(log)),
                                                {{"\r\n", "\n"}, {"\r", "\n"}, {"\t", "    "}});
  if (plain.empty()) return {};
  std::vector<std::string_view> all = Split(plain, '\n');
  if (std::ssize(all) > kKeptLines) {
    all.erase(all.begin(), all.end() - kKeptLines);
    cut = true;
  }
  std::vector<std::string> lines;
  if (cut) lines.emplace_back("...");
  for (const std::string_view line : all) lines.push_back(Printable(line));
  return lines;
}

}  // namespace

v1::PrecisionResult CrashResult(std::string_view log) {
  const std::vector<std::string> lines = LastLines(log);
  v1::PrecisionResult result;
  result.set_output("kernel");
  result.set_verdict(v1::VERDICT_FAIL);
  result.set_summary(lines.empty() ? "crashed, with an empty log"
                                   : "crashed: " + Abbreviate(Trim(lines.back()), kSummaryBytes));
  result.set_crash_log(Join(lines, "\n"));
  v1::Finding& finding = *result.add_findings();
  finding.set_rule("crashed");
  finding.set_outcome(v1::Finding::OUTCOME_VIOLATED);
  finding.set_note("the kernel gave no output to judge");
  return result;
}

}  // namespace precision
