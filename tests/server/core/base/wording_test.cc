#include "server/core/base/wording.h"

#include <gtest/gtest.h>

namespace precision::test {
namespace {

TEST(WordingTest, NounsAndVerbsAgreeWithTheirCounts) {
  EXPECT_EQ(Counted(1, "mismatch"), "1 mismatch");
  EXPECT_EQ(Counted(0, "mismatch"), "0 mismatches");
  EXPECT_EQ(Counted(1, "row", "have no good bits"), "1 row has no good bits");
  EXPECT_EQ(Counted(2, "row", "have no good bits"), "2 rows have no good bits");
  EXPECT_EQ(CountedOf(1, 1, "element", "are off"), "1 of 1 element is off");
  EXPECT_EQ(CountedOf(1, 8, "element", "differ"), "1 of 8 elements differs");
  EXPECT_EQ(CountedOf(2, 8, "element", "differ"), "2 of 8 elements differ");
}

TEST(WordingTest, AnErrorOfNearlyOneReadsAsOneAndACosineDoesNot) {
  EXPECT_EQ(BriefError(0.99999997), "1");
  EXPECT_EQ(BriefError(0.9994), "0.9994");
  EXPECT_EQ(BriefApart(0.99999997, 0.01).first, "1");
  EXPECT_EQ(BriefApart(0.999997, 0.99).first, "0.999997");
  EXPECT_EQ(BriefApart(0.1, 0.999997).second, "0.999997");
}

}  // namespace
}  // namespace precision::test
