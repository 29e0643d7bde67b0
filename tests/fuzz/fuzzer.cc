// fuzzer --target=NAME CORPUS [libFuzzer's flags]. It adds the target's seeds to CORPUS.

#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>

#include "server/core/base/descriptor.h"
#include "tests/fuzz/seeds.h"
#include "tests/fuzz/targets.h"

namespace {
std::string_view target;
}  // namespace

// NOLINTNEXTLINE(readability-non-const-parameter): the signature is libFuzzer's.
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  constexpr std::string_view kFlag = "--target=";
  if (*argc < 3 || !std::string_view((*argv)[1]).starts_with(kFlag)) {
    std::puts("usage: fuzzer --target=NAME CORPUS_OR_INPUT");
    std::exit(2);
  }
  target = (*argv)[1] + kFlag.size();
  if (!std::filesystem::is_directory((*argv)[2])) return 0;
  int number = 0;
  for (const std::string& seed : precision::test::Seeds(target)) {
    precision::WriteWholeFile(fmt::format("{}/seed{}", (*argv)[2], number++), seed).IgnoreError();
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  precision::test::Fuzz(target, {reinterpret_cast<const char*>(data), size});
  return 0;
}
