
#include "server/core/base/escape.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <string>

#include "tests/support/matchers.h"
#include "tests/support/tensors.h"

namespace precision::test {
namespace {

TEST(EscapeTest, AnyBytesBecomeHarmlessText) {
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

}  // namespace
}  // namespace precision::test
