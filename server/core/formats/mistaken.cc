// Files that hold no tensor that we can read, and would otherwise be taken for raw data.

#include <string_view>

#include "server/core/base/text.h"
#include "server/core/formats/format.h"
#include "server/core/formats/little_endian.h"

namespace precision {
namespace {

using namespace std::literals;

struct Signature {
  std::string_view start;
  std::string_view what;
};

constexpr std::string_view kGguf = "a GGUF file; save the tensor with np.save, or as safetensors";

constexpr Signature kSignatures[] = {
    {"version https://git-lfs", "a git-LFS pointer, not the file itself; run git lfs pull"},
    {"/annex/objects/", "a git-annex pointer, not the file itself; run git annex get"},
    {"\xFD"
     "7zXZ\0"sv,
     "compressed with xz; decompress it first"},
    {"\x28\xB5\x2F\xFD", "compressed with zstd; decompress it first"},
    {"BZh91AY&SY", "compressed with bzip2; decompress it first"},
    {"\x89HDF\r\n\x1A\n", "an HDF5 file; save the tensor with np.save"},
    {"MATLAB 5.0 MAT-file", "a MATLAB file; save the tensor with np.save"},
    {"GGUF\x02\0\0\0"sv, kGguf},
    {"GGUF\x03\0\0\0"sv, kGguf},
    {"GGUF\x01\0\0\0"sv, kGguf},
    {"GGUF\0\0\0\x03"sv, kGguf},
    {"PAR1\x15", "a Parquet table; save the tensor with np.save"},
    {"ARROW1\0\0"sv, "an Arrow table; save the tensor with np.save"},
    {"SQLite format 3", "an SQLite database; save the tensor with np.save"},
    {"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1", "an Excel workbook; save the sheet as CSV"},
    {"7z\xBC\xAF\x27\x1C", "a 7z archive; unpack it first"},
    {"Rar!\x1A\x07", "a RAR archive; unpack it first"},
    {"\x89PNG\r\n\x1A\n", "a PNG image; save its pixels with np.save"},
    {"\xFF\xD8\xFF\xE0\0\x10JFIF"sv, "a JPEG image; save its pixels with np.save"},
    {"\x7F"
     "ELF\x02\x01\x01",
     "a program or a library; run it, and save its outputs"},
    {"<!DOCTYPE html", "a web page, as a failed download leaves"},
    {"<!doctype html", "a web page, as a failed download leaves"},
};

// Its magic number is short enough to start raw data by chance, so the whole header must fit.
bool IsGzip(std::string_view head) {
  if (head.size() < 18 || !head.starts_with("\x1F\x8B\x08")) return false;
  const auto byte = [&](size_t at) { return static_cast<uint8_t>(head[at]); };
  return byte(3) < 0x20 && (byte(8) & ~6) == 0 && (byte(9) <= 19 || byte(9) == 255);
}

// Protocols 4 and 5 start with a frame and its 64-bit length.
bool IsPlainPickle(std::string_view head) {
  return (head.starts_with("\x80\x04\x95") || head.starts_with("\x80\x05\x95")) &&
         head.size() > 16 && head.substr(7, 4) == "\0\0\0\0"sv && head.substr(11, 2) != "\x8a\x0a";
}

// Its magic number has two bytes, and is followed by version 1.0, a length and a rank of at most 8.
bool IsNnef(std::string_view head) {
  return head.size() >= 128 && head.starts_with("\x4E\xEF\x01\0"sv) &&
         LittleEndian(head, 8, 4) <= 8;
}

bool IsTar(ByteSource& file) {
  constexpr int64_t kMagicAt = 257;
  return file.size() >= 1024 && file.size() % 512 == 0 &&
         file.Fetch(kMagicAt, 5).value_or("") == "ustar";
}

std::string_view WhatItIs(const Probe& probe) {
  for (const auto& [start, what] : kSignatures) {
    if (probe.head.starts_with(start)) return what;
  }
  if (IsGzip(probe.head)) return "compressed with gzip; decompress it first";
  if (IsNnef(probe.head)) return "an NNEF tensor; save it with np.save";
  // Only a header's numbers and padding make it worth another read.
  if (probe.head.size() > 155 && probe.head[154] == 0 && probe.head.substr(100, 2) == "00" &&
      IsTar(probe.file))
    return "a tar archive; unpack it first";
  if (IsPlainPickle(probe.head)) return "a plain pickle; save it with torch.save or np.save";
  if (Lowercase(probe.origin).ends_with(".onnx") && probe.head.starts_with('\x08')) {
    return "an ONNX model; run it, and save its outputs";
  }
  return "";
}

}  // namespace

Status RefuseMistaken(const Probe& probe) {
  const std::string_view what = WhatItIs(probe);
  return what.empty() ? OkStatus() : Invalid("it is {}", what);
}

}  // namespace precision
