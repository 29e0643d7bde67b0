#include "server/core/check/crash.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <random>
#include <string>

#include "server/core/base/escape.h"
#include "server/core/base/text.h"

namespace precision::test {
namespace {

TEST(CrashTest, KeepsTheLinesOfAShortLog) {
  const v1::PrecisionResult result = CrashResult("10%\r20%\r\n\n\tat \x1b[1mmain\xff \n\n");
  EXPECT_EQ(result.verdict(), v1::VERDICT_FAIL);
  EXPECT_EQ(result.crash_log(), "10%\n20%\n\n    at \\x1b[1mmain\uFFFD");
  EXPECT_EQ(result.summary(), "crashed: at \\x1b[1mmain\uFFFD");
}

TEST(CrashTest, AnEmptyLogIsStillACrash) {
  for (const char* const log : {"", " \n\n"}) {
    const v1::PrecisionResult result = CrashResult(log);
    EXPECT_TRUE(result.has_crash_log());
    EXPECT_EQ(result.summary(), "crashed, with an empty log");
  }
}

TEST(CrashTest, CutsBetweenCharacters) {
  std::string log;
  for (int i = 0; i < 5000; ++i) log += "矩";
  for (int shift = 0; shift < 3; ++shift, log += "x") {
    EXPECT_THAT(CrashResult(log).crash_log(), testing::StartsWith("...\n矩"));
  }
}

TEST(CrashTest, AnyBytesGiveBoundedTextThatTheSentEndGivesToo) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    std::string log(random() % (3 * kSentLogBytes), '\0');
    const uint32_t kinds = trial % 2 == 0 ? 256 : 1 + random() % 32;
    for (char& byte : log) byte = static_cast<char>(random() % kinds);
    const v1::PrecisionResult result = CrashResult(log);
    EXPECT_LE(result.ByteSizeLong(), 34 << 10);
    EXPECT_LE(std::ranges::count(result.crash_log(), '\n'), 100);
    for (const std::string_view line : Split(result.crash_log(), '\n'))
      ASSERT_EQ(Printable(line), line);
    const std::string sent = log.substr(log.size() - std::min(log.size(), kSentLogBytes));
    ASSERT_EQ(CrashResult(sent).SerializeAsString(), result.SerializeAsString());
  }
}

}  // namespace
}  // namespace precision::test
