
#include <algorithm>
#include <nlohmann/json.hpp>
#include <string>

#include "server/core/base/escape.h"
#include "server/core/base/numbers.h"
#include "server/core/base/text_file.h"
#include "tests/support/matchers.h"
#include "tests/support/tensors.h"

namespace precision::test {
namespace {

TEST(TextTest, AnyBytesBecomeHarmlessText) {
  Random random(1);
  for (int round = 0; round < 3000; ++round) {
    std::string bytes(Between(random, 0, 12), '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    ASSERT_EQ(nlohmann::json::parse(JsonString(bytes)), ValidUtf8(bytes));
    ASSERT_EQ(JsonString(bytes).find('<'), std::string::npos);
    ASSERT_EQ(EscapeMarkup(bytes).find_first_of("<>\"'\x1b"), std::string::npos);
    ASSERT_TRUE(std::ranges::none_of(Printable(bytes), [](unsigned char c) { return c < ' '; }));
  }
  EXPECT_EQ(Printable("矩阵 ü"), "矩阵 ü");
}

TEST(TextTest, FilesFromWindowsReadAsPlainOnes) {
  EXPECT_EQ(DecodeTextFile("\xEF\xBB\xBFok"), "ok");
  EXPECT_EQ(DecodeTextFile(std::string("\xFF\xFEo\0\xFC\0\x3D\xD8\0\xDE", 10)), "oü😀");
}

TEST(TextTest, NumbersAreWholeWords) {
  EXPECT_EQ(ParseNumber("2^-8"), 0x1p-8);
  EXPECT_EQ(ParseNumber("true"), 1);
  EXPECT_EQ(ParseNumber("1e-3"), 1e-3);
  for (const char* const text : {"", "1,5", "2^", "0.1x"})
    EXPECT_EQ(ParseNumber(text), std::nullopt) << text;
}

}  // namespace
}  // namespace precision::test
