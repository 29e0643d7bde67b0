// Files, data roots and the spool.

#include <sys/stat.h>

#include <filesystem>
#include <string>

#include "server/core/tensor/file_source.h"
#include "server/core/tensor/spool.h"
#include "tests/support/matchers.h"
#include "tests/support/tensors.h"

namespace precision::test {
namespace {

namespace fs = std::filesystem;

TEST(DataRootsTest, OpensOnlyRegularFilesBelowARoot) {
  const TempFolder folder;
  folder.Write("root/in/a", "abc");
  const std::string outside = folder.Write("root2/b", "x");
  fs::create_symlink(outside, folder.path("root/escape"));
  fs::create_symlink("in/a", folder.path("root/link"));
  ASSERT_EQ(mkfifo(folder.path("root/fifo").c_str(), 0600), 0);
  const DataRoots roots = DataRoots::Create({folder.path("root")}).value();
  for (const std::string& path :
       {std::string("in/a"), std::string("link"), folder.path("root/in/../in/a")}) {
    EXPECT_EQ(roots.Open(path).value().bytes->size(), 3);
  }
  for (const std::string& path :
       {outside, std::string("escape"), std::string("../root2/b"), std::string("../absent")}) {
    EXPECT_THAT(roots.Open(path), Fails(StatusCode::kPermissionDenied, "outside")) << path;
  }
  EXPECT_THAT(roots.Open("absent"), Fails(StatusCode::kNotFound, ""));
  EXPECT_THAT(roots.Open("in"), IsInvalid("folder"));
  EXPECT_THAT(roots.Open("fifo"), IsInvalid("pipe"));
  EXPECT_THAT(roots.Open(std::string("in/a\0b", 6)), IsInvalid("NUL"));
  EXPECT_THAT(DataRoots().Open(outside), Fails(StatusCode::kPermissionDenied, "--data-root"));
}

TEST(FileSourceTest, AFileThatChangesIsNotTrusted) {
  const TempFolder folder;
  const SourcePtr cut = OpenFile(folder.Write("a", "abcdef")).value().bytes;
  const SourcePtr replaced = OpenFile(folder.Write("b", "abcdef")).value().bytes;
  EXPECT_THAT(cut->Verify(), IsOk());
  fs::resize_file(folder.path("a"), 2);
  fs::rename(folder.Write("c", "abcdef"), folder.path("b"));
  EXPECT_THAT(cut->Fetch(0, 6), Fails(StatusCode::kAborted, ""));
  EXPECT_THAT(cut->Verify(), Fails(StatusCode::kAborted, "changed"));
  EXPECT_THAT(replaced->Verify(), Fails(StatusCode::kAborted, "replaced"));
}

TEST(SpoolTest, AFullSpoolTurnsTheYoungestAway) {
  const TempFolder folder;
  SpoolSpace space({.max_spool_bytes = 100, .folder = folder.path()});
  {
    Spool old(space);
    Spool young(space);
    const auto write = [](Spool& spool, int size) {
      return spool.Write(spool.Allocate(size), std::string(size, 'x'));
    };
    EXPECT_THAT(write(old, 40), IsOk());
    EXPECT_THAT(write(young, 40), IsOk());
    EXPECT_TRUE(fs::is_empty(folder.path()));
    EXPECT_THAT(write(old, 40), IsOk());
    EXPECT_THAT(write(young, 1), Fails(StatusCode::kUnavailable, "max_spool_bytes"));
    EXPECT_THAT(write(old, 40), Fails(StatusCode::kResourceExhausted, "max_spool_bytes"));
  }
  EXPECT_EQ(space.disk_in_use(), 0);
}

}  // namespace
}  // namespace precision::test
