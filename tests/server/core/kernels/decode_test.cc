#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

#include "tests/server/core/kernels/each_target.h"

namespace precision::test {
namespace {

using kernels::Encoding;
using kernels::kTileSize;

class DecodeTest : public EachTarget {};
PRECISION_ON_EACH_TARGET(DecodeTest);

// IEEE 754's definition, for a 16-bit format with this many fraction bits.
double ValueOfCode(int code, int fraction_bits) {
  const int top = (1 << (15 - fraction_bits)) - 1;
  const int exponent = (code & 0x7FFF) >> fraction_bits;
  const double fraction = std::ldexp(code & ((1 << fraction_bits) - 1), -fraction_bits);
  const double sign = code < 0x8000 ? 1 : -1;
  if (exponent == top) return fraction == 0 ? sign * INFINITY : NAN;
  return sign * std::ldexp(exponent == 0 ? 2 * fraction : 1 + fraction, exponent - top / 2);
}

// The input starts at an odd address.
template <typename T, typename Raw, typename Model>
void ExpectDecoded(Encoding encoding, const std::vector<Raw>& codes, Model model,
                   const float* table = nullptr) {
  std::vector<uint8_t> bytes(1 + codes.size() * sizeof(Raw));
  std::memcpy(&bytes[1], codes.data(), bytes.size() - 1);
  std::vector<T> out(codes.size());
  for (size_t at = 0; at < codes.size(); at += kTileSize) {
    kernels::Ops<T>().decode(encoding, table, &bytes[1 + at * sizeof(Raw)], kTileSize, &out[at]);
  }
  for (size_t i = 0; i < codes.size(); ++i) {
    const auto expected = static_cast<T>(model(codes[i]));
    ASSERT_TRUE(std::isnan(expected)
                    ? std::isnan(out[i])
                    : out[i] == expected && std::signbit(out[i]) == std::signbit(expected))
        << "code " << +codes[i] << " gave " << out[i] << ", not " << expected;
  }
}

template <typename Raw, typename Model>
void ExpectEveryCode(Encoding encoding, Model model, const float* table = nullptr) {
  std::vector<Raw> codes(1 << 16);
  std::iota(codes.begin(), codes.end(), 0);
  ExpectDecoded<float>(encoding, codes, model, table);
  ExpectDecoded<double>(encoding, codes, model, table);
}

TEST_P(DecodeTest, EveryFloat16) {
  ExpectEveryCode<uint16_t>(Encoding::kFloat16, [](int code) { return ValueOfCode(code, 10); });
}

TEST_P(DecodeTest, EveryBfloat16) {
  ExpectEveryCode<uint16_t>(Encoding::kBfloat16, [](int code) { return ValueOfCode(code, 7); });
}

TEST_P(DecodeTest, EveryNarrowInteger) {
  ExpectEveryCode<int8_t>(Encoding::kInt8, std::identity());
  ExpectEveryCode<uint8_t>(Encoding::kUint8, std::identity());
  ExpectEveryCode<int16_t>(Encoding::kInt16, std::identity());
  ExpectEveryCode<uint16_t>(Encoding::kUint16, std::identity());
  ExpectEveryCode<uint8_t>(Encoding::kBool, [](int code) { return code != 0; });
}

TEST_P(DecodeTest, EveryEntryOfATable) {
  std::array<float, 256> table;
  std::iota(table.begin(), table.end(), -100.5F);
  ExpectEveryCode<uint8_t>(
      Encoding::kTable, [&](int code) { return table[code]; }, table.data());
}

template <typename Raw>
std::vector<Raw> RandomCodes() {
  std::mt19937_64 random(1);
  std::vector<Raw> codes(8 * kTileSize);
  for (Raw& code : codes) code = static_cast<Raw>(random() >> random() % 2 * (random() % 64));
  codes[0] = std::numeric_limits<Raw>::min();
  codes[1] = std::numeric_limits<Raw>::max();
  return codes;
}

TEST_P(DecodeTest, WideNumbers) {
  ExpectDecoded<double>(Encoding::kInt32, RandomCodes<int32_t>(), std::identity());
  ExpectDecoded<double>(Encoding::kUint32, RandomCodes<uint32_t>(), std::identity());
  ExpectDecoded<double>(Encoding::kInt64, RandomCodes<int64_t>(), std::identity());
  ExpectDecoded<double>(Encoding::kUint64, RandomCodes<uint64_t>(), std::identity());
  ExpectDecoded<double>(Encoding::kFloat32, RandomCodes<uint32_t>(),
                        std::bit_cast<float, uint32_t>);
  ExpectDecoded<double>(Encoding::kFloat64, RandomCodes<uint64_t>(),
                        std::bit_cast<double, uint64_t>);
}

}  // namespace
}  // namespace precision::test
