#include "tests/fuzz/seeds.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "server/core/base/descriptor.h"
#include "server/core/formats/format.h"
#include "server/core/formats/zip.h"

namespace precision::test {

std::vector<std::string> Seeds(std::string_view target) {
  if (target == "stream") return {"abcdef", "abcdefghi", "zyxwvutsrqpo"};
  if (target == "text")
    return {"# y\r\n1.5, -2e-3,nan\r\n4,-inf,6\r\n", "(1+2j) (3-4e-2j)\n",
            "sep=;\n\"1,5\";2\n3;TRUE\n"};
  if (target == "polygraphy")
    return {ReadWholeFile(PRECISION_TEST_DATA "/dumps/polygraphy/golden.json").value()};
  if (target == "trtexec")
    return {R"([{ "name" : "y", "dimensions" : "2x2", "values" : [ 1.5, -2e-3, nan, 4 ] }])"};
  if (target == "msprobe") {
    return {
        R"({"task": "tensor", "data": {"M.forward.0": {"output": [{"Max": NaN, "data_name": "y.npy"}]}}})"};
  }
  if (target == "folder")
    return {"1_a.npy\n10_b.npy\nc/d", "name=x___dump_index=2.pt\nname=x___dump_index=11.pt"};
  if (target == "tokens") return {"# Farms\nread,submit abc\r\nread def\n"};
  if (target == "manifest")
    return {
        R"({"actual": "a", "golden": "g", "shape": [2, 3], "set": {"rtol": 0.1}, "labels": {"k": "v"}})"};
  if (target == "policy") {
    return {
        R"({"entries": [{"name": "n", "op": "mat*", "dtype": "fp16", "enforce": true, "criteria": {"standard": "allclose", "params": {"rtol": "2^-8"}}}]})"};
  }
  std::set<std::string> seeds;
  for (const auto& entry :
       std::filesystem::recursive_directory_iterator(PRECISION_TEST_DATA "/cases")) {
    if (!entry.is_regular_file() || entry.file_size() > 8192) continue;
    const std::string bytes = ReadWholeFile(entry.path()).value();
    const SourcePtr file = BorrowBytes(bytes);
    const std::string path = entry.path();
    const Format& format = *std::ranges::find_if(AllFormats(), [&](const Format& one) {
      return one.matches({*file, bytes, path});
    });
    if (format.name == target) seeds.insert(bytes);
    if (format.name != "torch" || target != "pickle") continue;
    SpoolSpace space({});
    Spool spool(space);
    for (const ZipMember& member : ListZip(*file).value_or(std::vector<ZipMember>())) {
      if (member.name.ends_with("/data.pkl"))
        seeds.insert(OpenZipMember(file, member, spool).value()->Fetch(0, member.size).value());
    }
  }
  return {seeds.begin(), seeds.end()};
}

}  // namespace precision::test
