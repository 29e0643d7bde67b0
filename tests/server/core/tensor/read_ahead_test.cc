#include "server/core/tensor/read_ahead.h"

#include <gtest/gtest.h>

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "tests/support/matchers.h"

namespace precision::test {
namespace {

StatusOr<std::string> LastDigit(int64_t left) { return std::to_string(left % 10); }

TEST(ReadAhead, GivesEveryPieceInOrder) {
  const auto ahead = ReadAhead::Start(1000, LastDigit);
  for (int64_t left = 1000; left > 0; --left) ASSERT_EQ(ahead->Take(), LastDigit(left));
}

TEST(ReadAhead, KeepsGivingAFailureAfterThePiecesBeforeIt) {
  const auto ahead = ReadAhead::Start(
      9, [](int64_t left) { return left == 9 ? LastDigit(left) : Invalid("damaged"); });
  EXPECT_EQ(ahead->Take(), LastDigit(9));
  EXPECT_THAT(ahead->Take(), IsInvalid("damaged"));
  EXPECT_THAT(ahead->Take(), IsInvalid("damaged"));
}

TEST(ReadAhead, StaysAFewPiecesAheadAndStopsWhenDropped) {
  std::atomic<size_t> made = 0;
  auto ahead = ReadAhead::Start(1000, [&](int64_t left) {
    ++made;
    made.notify_one();
    return LastDigit(left);
  });
  for (size_t seen = 0; seen < ReadAhead::kMostPieces; seen = made) made.wait(seen);
  ahead.reset();
  EXPECT_EQ(made, ReadAhead::kMostPieces);
}

TEST(ReadAhead, IsRefusedWhileTooManyExist) {
  std::vector<std::unique_ptr<ReadAhead>> all(ReadAhead::kMostAtOnce);
  for (auto& one : all) ASSERT_NE(one = ReadAhead::Start(100, LastDigit), nullptr);
  EXPECT_EQ(ReadAhead::Start(100, LastDigit), nullptr);
  all.pop_back();
  EXPECT_NE(ReadAhead::Start(100, LastDigit), nullptr);
}

}  // namespace
}  // namespace precision::test
