#include <algorithm>
#include <cmath>
#include <fstream>
#include <optional>
#include <random>
#include <string>
#include <utility>

#include "client/cli/commands.h"
#include "server/core/formats/npy.h"
#include "server/core/tensor/rounding.h"

namespace precision {
namespace {

constexpr int64_t kBatch = 1 << 16;

// The standard fixes mt19937_64 but not its distributions, so these are spelt out: a seed then
// gives the same file with any standard library.
class Sampler {
 public:
  Sampler(const Dtype& dtype, uint64_t seed) : dtype_(dtype), rounding_(dtype), random_(seed) {}

  Status Next(uint8_t* out) {
    return rounding_.Encode(dtype_.is_integral() ? Integer() : Float(), out);
  }

 private:
  double Uniform() { return static_cast<double>(random_() >> 11) * 0x1p-53; }

  // In [-100, 100), or the part of that which the dtype holds.
  double Integer() {
    const double values = dtype_.kind == Dtype::Kind::kBool ? 2 : std::exp2(dtype_.bits);
    const bool is_signed = dtype_.kind == Dtype::Kind::kSigned;
    const double end = std::min(100.0, is_signed ? values / 2 : values);
    const double begin = is_signed ? -end : 0;
    return begin + std::floor(Uniform() * (end - begin));
  }

  double Float() {
    // A complex normal has a variance of 1 over both its parts.
    const double scale = dtype_.name == "float16" ? 0.1 : dtype_.is_complex() ? std::sqrt(0.5) : 1;
    const double value = std::clamp(scale * Normal(), -rounding_.largest(), rounding_.largest());
    return dtype_.name == "float8_e8m0fnu" ? std::max(std::abs(value), 0x1p-127) : value;
  }

  // Marsaglia's polar method, which makes two at a time.
  double Normal() {
    if (spare_) return *std::exchange(spare_, std::nullopt);
    while (true) {
      const double x = 2 * Uniform() - 1;
      const double y = 2 * Uniform() - 1;
      const double radius = x * x + y * y;
      if (radius >= 1 || radius == 0) continue;
      const double factor = std::sqrt(-2 * std::log(radius) / radius);
      spare_ = y * factor;
      return x * factor;
    }
  }

  const Dtype& dtype_;
  Rounding rounding_;
  std::mt19937_64 random_;
  std::optional<double> spare_;
};

std::string Packed(const std::string& codes, int bits) {
  std::string bytes(DivideUp(std::ssize(codes) * bits, 8) + 1, '\0');
  for (size_t i = 0; i < codes.size(); ++i) {
    const int shifted = (codes[i] & ((1 << bits) - 1)) << (i * bits % 8);
    bytes[i * bits / 8] = static_cast<char>(bytes[i * bits / 8] | shifted);
    bytes[i * bits / 8 + 1] = static_cast<char>(shifted >> 8);
  }
  bytes.pop_back();
  return bytes;
}

Status Generate(const GenerateOptions& options) {
  ASSIGN_OR_RETURN(const Dtype* const dtype, FindDtype(options.dtype));
  ASSIGN_OR_RETURN(const Dims shape, Within("shape", ParseShape(options.shape)));
  RETURN_IF_ERROR(ValidateShape(shape));
  const bool npy =
      options.format.empty() ? options.path.ends_with(".npy") : options.format == "npy";
  std::ofstream file(options.path, std::ios::binary);
  if (npy) file << NpyHeader(*dtype, shape);
  Sampler sampler(*dtype, options.seed);
  const size_t step = dtype->part().bytes();
  for (int64_t left = ElementCount(shape); left > 0 && file; left -= kBatch) {
    std::string bytes(std::min(left, kBatch) * dtype->bytes(), '\0');
    for (size_t at = 0; at < bytes.size(); at += step)
      RETURN_IF_ERROR(sampler.Next(reinterpret_cast<uint8_t*>(&bytes[at])));
    if (dtype->bits < 8 && !npy) bytes = Packed(bytes, dtype->bits);
    file << bytes;
  }
  if (file) file.close();
  return file ? OkStatus()
              : Invalid("{}: {}", options.path, std::generic_category().message(errno));
}

}  // namespace

ExitStatus GenerateCommand(const GenerateOptions& options) {
  const Status status = Generate(options);
  return status.ok() ? kPassed : Complain(status);
}

}  // namespace precision
