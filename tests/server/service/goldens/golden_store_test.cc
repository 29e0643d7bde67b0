#include "server/service/goldens/golden_store.h"

#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "server/core/base/descriptor.h"
#include "server/core/base/sha256.h"
#include "tests/support/matchers.h"
#include "tests/support/tensors.h"

namespace precision::test {
namespace {

class GoldenStoreTest : public testing::Test {
 protected:
  static std::string Golden(char letter) {
    return std::string(100, letter);
  }  // NOLINT(modernize-return-braced-init-list)
  static std::string Digest(char letter) { return Sha256::Of(Golden(letter)); }

  Status Upload(char letter, std::string_view bytes) {
    return store_->Add(Digest(letter), 100,
                       [&]() -> StatusOr<std::string_view> { return std::exchange(bytes, ""); });
  }
  Status Upload(char letter) { return Upload(letter, Golden(letter)); }

  // Without counting as a use. The layout is a stored format.
  std::string Present() const {
    std::string letters;
    for (const char letter : {'a', 'b', 'c', 'd'}) {
      if (std::filesystem::exists(
              folder_.path("sha256/" + Digest(letter).substr(0, 2) + "/" + Digest(letter))))
        letters += letter;
    }
    return letters;
  }

  const TempFolder folder_;
  const std::unique_ptr<GoldenStore> store_ = GoldenStore::Create(folder_.path(), 250).value();
  const std::unique_ptr<GoldenStore> replica_ = GoldenStore::Create(folder_.path(), 250).value();
};

TEST_F(GoldenStoreTest, OnlyAVerifiedUploadAppears) {
  EXPECT_THAT(Upload('a', Golden('b')), IsInvalid("SHA-256"));
  EXPECT_THAT(Upload('a', "a"), IsInvalid("1 of the 100 bytes"));
  EXPECT_THAT(Upload('a', Golden('a') + "a"), IsInvalid("more than"));
  EXPECT_THAT(store_->Open(Digest('a')), Fails(StatusCode::kFailedPrecondition, "upload it"));
  EXPECT_TRUE(std::filesystem::is_empty(folder_.path("incoming")));
  ASSERT_THAT(Upload('a'), IsOk());
  EXPECT_EQ(replica_->Open(Digest('a')).value().bytes->Fetch(0, 100).value(), Golden('a'));
  EXPECT_THAT(store_->Contains("../../etc"), IsInvalid("hexadecimal"));
}

TEST_F(GoldenStoreTest, EvictsTheLeastRecentlyUsed) {
  ASSERT_THAT(Upload('a'), IsOk());
  ASSERT_THAT(Upload('b'), IsOk());
  EXPECT_TRUE(replica_->Contains(Digest('a')).value());
  ASSERT_THAT(Upload('c'), IsOk());
  EXPECT_EQ(Present(), "ac");
}

TEST(FullGoldenStoreTest, IsNotListedForEachUpload) {
  constexpr int kUploads = 40;
  const TempFolder folder;
  const auto bytes_of = [](int number) { return fmt::format("{:10}", number); };
  std::filesystem::create_directories(folder.path("sha256/00"));
  for (int i = 0; i < 1000; ++i) folder.Write(fmt::format("sha256/00/{:064}", i), bytes_of(i));
  std::filesystem::create_directory(folder.path("sha256/watched"));
  const Descriptor watch(inotify_init1(IN_NONBLOCK));
  ASSERT_GE(inotify_add_watch(watch.get(), folder.path("sha256/watched").c_str(), IN_OPEN), 0);

  const auto store = GoldenStore::Create(folder.path(), 10'000).value();
  int listings = 0;
  for (int i = 0; i < kUploads; ++i) {
    const std::string golden = bytes_of(i);
    std::string_view left = golden;
    ASSERT_THAT(store->Add(Sha256::Of(golden), 10,
                           [&]() -> StatusOr<std::string_view> { return std::exchange(left, ""); }),
                IsOk());
    std::array<char, 4096> events;
    listings += read(watch.get(), events.data(), events.size()) > 0 ? 1 : 0;
  }
  EXPECT_THAT(listings, testing::AllOf(testing::Ge(1), testing::Lt(kUploads / 2)));
  const auto files = std::filesystem::recursive_directory_iterator(folder.path("sha256"));
  EXPECT_EQ(std::count_if(begin(files), end(files),
                          [](const auto& one) { return one.is_regular_file(); }),
            1000);
}

TEST_F(GoldenStoreTest, NeverEvictsOneThatAReplicaReads) {
  ASSERT_THAT(Upload('a'), IsOk());
  const OpenedFile first = replica_->Open(Digest('a')).value();
  ASSERT_THAT(Upload('b'), IsOk());
  ASSERT_THAT(Upload('c'), IsOk());
  const OpenedFile second = store_->Open(Digest('c')).value();
  EXPECT_THAT(Upload('d'), Fails(StatusCode::kResourceExhausted, "max_golden_bytes"));
  EXPECT_EQ(Present(), "ac");
}

}  // namespace
}  // namespace precision::test
