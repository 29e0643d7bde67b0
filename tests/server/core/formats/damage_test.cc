// Damaged and outsized files. tests/data/cases has sound ones from each format's own writer.

#include <algorithm>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "server/core/formats/npy.h"
#include "tests/fuzz/seeds.h"
#include "tests/fuzz/targets.h"
#include "tests/support/matchers.h"
#include "tests/support/tensors.h"
#include "tests/support/zip.h"

namespace precision::test {
namespace {

class MutationTest : public testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(Of, MutationTest,
                         testing::Values("npy", "npz", "safetensors", "torch", "pickle", "atb",
                                         "onnx", "text", "polygraphy", "trtexec", "msprobe",
                                         "folder", "manifest", "policy", "tokens", "stream"));

TEST_P(MutationTest, KeepsTheFuzzersProperties) {
  const std::vector<std::string> seeds = Seeds(GetParam());
  ASSERT_THAT(seeds, Not(IsEmpty()));
  Random random(1);
  constexpr int kRounds = 2000;
  int accepted = 0;
  for (int round = 0; round < kRounds; ++round) {
    std::string bytes = seeds[random() % seeds.size()];
    for (int64_t edits = Between(random, 0, 3); edits > 0 && !bytes.empty(); --edits) {
      const size_t at = random() % bytes.size();
      const uint64_t how = random() % 4;
      bytes.replace(at, how == 0 ? random() % bytes.size() : 1, how == 1 ? 4 : 1,
                    static_cast<char>(how == 1 ? 0xFF : random()));
    }
    accepted += Fuzz(GetParam(), bytes) ? 1 : 0;
  }
  EXPECT_GT(accepted, 0);
  EXPECT_LT(accepted, kRounds);
}

StatusOr<v1::CheckReport> CheckFile(const std::string& bytes, const std::string& format = "") {
  v1::Tensor file;
  file.set_data(bytes);
  file.set_format(format);
  file.set_origin("out/y");
  return Check(Request("", {file, file}));
}

TEST(DamageTest, NoShortenedFileIsJudged) {
  for (const char* const format : {"npy", "npz", "safetensors", "torch", "atb", "onnx"}) {
    int sound = 0;
    for (const std::string& seed : Seeds(format)) {
      // Some of the cases are there to be refused.
      const StatusOr<v1::CheckReport> whole = CheckFile(seed, format);
      if (!whole.ok() || std::ranges::count(Advised(whole->results(0)), "surplus_bytes") > 0)
        continue;
      ++sound;
      for (size_t size = 0; size < seed.size(); size += 1 + seed.size() / 20) {
        ASSERT_THAT(CheckFile(seed.substr(0, size), format), IsInvalid("actual: out/y: "))
            << format << " " << size;
      }
    }
    EXPECT_GE(sound, 2) << format;
  }
}

TEST(DamageTest, LimitsRefuseByName) {
  const auto over = [](const char* text) { return Fails(StatusCode::kResourceExhausted, text); };
  const Dtype& int8 = DtypeNamed("int8");
  EXPECT_THAT(CheckFile(std::string("\x93NUMPY\x02\0\xFF\xFF\xFF\x7F", 12)),
              over("npy: the header is over"));
  EXPECT_THAT(CheckFile(NpyHeader(int8, Dims(64, 1)) + "x"), IsOk());
  EXPECT_THAT(CheckFile(NpyHeader(int8, Dims(65, 1)) + "x").status().ToString(), HasSubstr("64"));
  EXPECT_THAT(CheckFile(Zip({{"a/data.pkl", "\x80\x02K1" + std::string(200, '\x85') + "."}})),
              over("nested"));
  std::map<std::string, std::string> members;
  for (int i = 0; i <= 10'000; ++i) members[std::to_string(i)] = NpyHeader(int8, {}) + "x";
  EXPECT_THAT(CheckFile(Zip(members)), over("max_outputs"));
}

TEST(DamageTest, APickleIsNeverExecuted) {
  const TempFolder folder;
  const std::string command = "touch " + folder.path("ran");
  const std::string pickle = fmt::format(
      "\x80\x02"
      "cos\nsystem\nU{}{}\x85R.",
      static_cast<char>(command.size()), command);
  EXPECT_THAT(CheckFile(Zip({{"a/data.pkl", pickle}})), IsInvalid("no tensor"));
  EXPECT_FALSE(std::filesystem::exists(folder.path("ran")));
}

}  // namespace
}  // namespace precision::test
