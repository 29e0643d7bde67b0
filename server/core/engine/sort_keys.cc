#include "server/core/engine/sort_keys.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <numeric>

#include "server/core/tensor/decoding.h"

namespace precision {
namespace {

constexpr uint64_t kTopBit = uint64_t{1} << 63;

template <typename T, typename Bits>
int FloatKeys(const Dtype& dtype, const uint8_t* elements, int count, uint64_t* keys) {
  const kernels::TileOps<T>& ops = kernels::Ops<T>();
  alignas(64) T values[kernels::kTileSize];
  std::array<uint64_t, kernels::kMaskWords> nonfinite = {};
  DecodeNumbers(dtype, elements, count, values);
  ops.mark_nonfinite(values, Padded(count), nonfinite.data());
  const int replaced = ops.count_marked(nonfinite.data());
  if (replaced > 0) ops.blank(values, nonfinite.data(), Padded(count), 0, values);
  for (int i = 0; i < count; ++i) {
    // Adding 0 makes the two zeros one.
    const uint64_t bits = uint64_t{std::bit_cast<Bits>(values[i] + T{0})} << (64 - 8 * sizeof(T));
    const auto negative = static_cast<uint64_t>(static_cast<int64_t>(bits) >> 63);
    keys[i] = (bits ^ (negative | kTopBit)) - negative;
  }
  return replaced;
}

}  // namespace

KeyMaker::KeyMaker(const Dtype& one, const Dtype& other) {
  if (one.fits_float() && other.fits_float()) {
    const auto fraction = [](const Dtype& d) {
      return d.is_float() ? d.grid.mantissa_bits : d.bits - 1;
    };
    kind_ = Kind::kFloat;
    significant_bits_ = 9 + std::max(fraction(one), fraction(other));
  } else if (one.is_integral() && one.kind == other.kind && std::max(one.bits, other.bits) == 64) {
    kind_ = one.kind == Dtype::Kind::kSigned ? Kind::kSigned : Kind::kUnsigned;
  }
}

int KeyMaker::Make(const Dtype& dtype, const uint8_t* elements, int count, uint64_t* keys) const {
  if (kind_ == Kind::kFloat) return FloatKeys<float, uint32_t>(dtype, elements, count, keys);
  if (kind_ == Kind::kDouble) return FloatKeys<double, uint64_t>(dtype, elements, count, keys);
  if (dtype.bits == 64) {
    std::memcpy(keys, elements, count * sizeof *keys);
  } else {
    alignas(64) double values[kernels::kTileSize];
    DecodeNumbers(dtype, elements, count, values);
    for (int i = 0; i < count; ++i) keys[i] = static_cast<int64_t>(values[i]);
  }
  for (int i = 0; kind_ == Kind::kSigned && i < count; ++i) keys[i] ^= kTopBit;
  return 0;
}

void SortKeys(Keys& keys) {
  constexpr int kDigitBits = 10;
  constexpr uint64_t kDigitMask = (1 << kDigitBits) - 1;
  if (keys.size() < 256) return static_cast<void>(std::ranges::sort(keys));
  uint64_t varying = 0;
  for (const uint64_t key : keys) varying |= key ^ keys[0];
  Keys sorted(keys.size());
  for (int shift = std::countr_zero(varying); shift < 64; shift += kDigitBits) {
    if (((varying >> shift) & kDigitMask) == 0) continue;
    std::array<uint32_t, kDigitMask + 1> places = {};
    for (const uint64_t key : keys) ++places[(key >> shift) & kDigitMask];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), 0U);
    for (const uint64_t key : keys) sorted[places[(key >> shift) & kDigitMask]++] = key;
    keys.swap(sorted);
  }
}

}  // namespace precision
