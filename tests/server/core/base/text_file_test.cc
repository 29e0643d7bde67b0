#include "server/core/base/text_file.h"

#include <gtest/gtest.h>

namespace precision::test {
namespace {

TEST(TextFileTest, FilesFromWindowsReadAsPlainOnes) {
  EXPECT_EQ(DecodeTextFile("oü😀"), "oü😀");
  EXPECT_EQ(DecodeTextFile("\xEF\xBB\xBFok"), "ok");
  EXPECT_EQ(DecodeTextFile(std::string("\xFF\xFEo\0\xFC\0\x3D\xD8\0\xDE", 10)), "oü😀");
  EXPECT_EQ(DecodeTextFile(std::string("\xFE\xFF\0o\0\xFC", 6)), "oü");
  EXPECT_EQ(DecodeTextFile(""), "");
}

TEST(TextFileTest, AByteOfAnOldEncodingTakesNoNeighbourWithIt) {
  EXPECT_EQ(DecodeTextFile("# caf\xE9\n1"), "# caf\uFFFD\n1");
}

}  // namespace
}  // namespace precision::test
