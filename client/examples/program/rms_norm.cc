// rms_norm ROWS: an RMS norm of bfloat16 rows, in the manner of an NPU's sample. It has a bug.
//
// It reads input/input_x.bin and input/input_gamma.bin, and writes output/output_z.bin. A row has
// WIDTH elements, which is a constant of its build. The host stands in for the device.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <fstream>
#include <iostream>
#include <span>
#include <string>
#include <vector>

namespace {

using Bfloat16 = uint16_t;

constexpr size_t kWidth = WIDTH;
constexpr size_t kTile = 64;
constexpr size_t kMostWidth = 8192;
constexpr int kRefused = 77;

float Widened(Bfloat16 x) { return std::bit_cast<float>(uint32_t{x} << 16); }

Bfloat16 Rounded(float x) {
  const auto bits = std::bit_cast<uint32_t>(x);
  return static_cast<Bfloat16>((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

// Works on one row at a time, through a local buffer of one tile.
class RmsNorm {
 public:
  explicit RmsNorm(std::span<const Bfloat16> gamma) : gamma_(gamma) {}

  void Process(std::span<const Bfloat16> x, std::span<Bfloat16> z) {
    float squares = 0;
    for (size_t start = 0; start < kWidth; start += kTile) {
      CopyIn(x, start);
      for (const float one : local_) squares += one * one;
    }
    const float scale = 1 / std::sqrt(squares / kWidth + 1e-5F);
    for (size_t start = 0; start < kWidth; start += kTile) {
      CopyIn(x, start);
      CopyOut(z, start, scale);
    }
  }

 private:
  static size_t Count(size_t start) { return std::min(kTile, kWidth - start); }

  void CopyIn(std::span<const Bfloat16> x, size_t start) {
    std::ranges::transform(x.subspan(start, Count(start)), local_.begin(), Widened);
  }

  void CopyOut(std::span<Bfloat16> z, size_t start, float scale) const {
    for (size_t i = 0; i < Count(start); ++i)
      z[start + i] = Rounded(local_[i] * scale * Widened(gamma_[start + i]));
  }

  std::span<const Bfloat16> gamma_;
  std::array<float, kTile> local_{};
};

std::streamsize Bytes(const std::vector<Bfloat16>& x) {
  return static_cast<std::streamsize>(x.size() * sizeof(Bfloat16));
}

bool Read(const char* path, std::vector<Bfloat16>& x) {
  std::ifstream file(path, std::ios::binary);
  return file.read(reinterpret_cast<char*>(x.data()), Bytes(x)).good();
}

}  // namespace

int main(int argc, char** argv) {
  if (kWidth > kMostWidth) {
    std::cerr << "a row may have at most " << kMostWidth << " elements\n";
    return kRefused;
  }
  const size_t rows = argc == 2 ? std::stoul(argv[1]) : 0;
  std::vector<Bfloat16> x(rows * kWidth);
  std::vector<Bfloat16> gamma(kWidth);
  std::vector<Bfloat16> z(x.size());
  if (rows == 0 || !Read("input/input_x.bin", x) || !Read("input/input_gamma.bin", gamma)) {
    std::cerr << "usage: rms_norm ROWS, in a folder that has its inputs\n";
    return 1;
  }
  RmsNorm kernel(gamma);
  for (size_t start = 0; start < x.size(); start += kWidth)
    kernel.Process(std::span(x).subspan(start, kWidth), std::span(z).subspan(start, kWidth));
  std::ofstream file("output/output_z.bin", std::ios::binary);
  return file.write(reinterpret_cast<const char*>(z.data()), Bytes(z)).flush().good() ? 0 : 1;
}
