#include "server/core/base/numbers.h"

#include <gtest/gtest.h>

namespace precision::test {
namespace {

TEST(NumbersTest, NumbersAreWholeWords) {
  EXPECT_EQ(ParseNumber("2^-8"), 0x1p-8);
  EXPECT_EQ(ParseNumber("true"), 1);
  EXPECT_EQ(ParseNumber("1e-3"), 1e-3);
  for (const char* const text : {"", "1,5", "2^", "0.1x"})
    EXPECT_EQ(ParseNumber(text), std::nullopt) << text;
}

}  // namespace
}  // namespace precision::test
