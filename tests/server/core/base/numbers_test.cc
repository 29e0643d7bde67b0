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

TEST(NumbersTest, OnlyTheDistanceFromOneOrFromALimitTakesMoreDigits) {
  EXPECT_EQ(Brief(255.99998), "256");
  EXPECT_EQ(Brief(3.0000002), "3");
  EXPECT_EQ(Brief(12.3456), "12.35");
  EXPECT_EQ(Brief(0.999998), "0.999998");
  EXPECT_EQ(Brief(-1.00002), "-1.00002");
  EXPECT_EQ(BriefApart(12.00002, 12), std::pair(std::string("12.00002"), std::string("12")));
  EXPECT_EQ(BriefApart(255.99998, 12).first, "256");
}

}  // namespace
}  // namespace precision::test
