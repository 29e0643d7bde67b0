#include "server/core/engine/tile.h"

#include <cmath>
#include <cstring>
#include <type_traits>
#include <utility>

#include "server/core/tensor/rounding.h"

namespace precision {

using kernels::kMaskWords;
using kernels::kTileSize;

template <typename T>
Tile<T>::Tile(const ScanPlan& plan, const BlockData& block) : plan_(plan), block_(block) {
  for (const Dtype* const dtype : plan.dtypes) {
    if (dtype != nullptr && dtype->is_complex()) parts_ = 2;
  }
  const auto wide = [](const Dtype* dtype) { return dtype->is_integral() && dtype->bits == 64; };
  for (int candidate = 0; candidate < plan.candidates(); ++candidate) {
    wide_integers_[candidate] =
        parts_ == 1 && wide(plan.dtypes[OperandOf(candidate)]) && wide(plan.dtypes[kGolden]);
  }
}

template <typename T>
void Tile<T>::Load(int index) {
  offset_ = index * kTileSize;
  count_ = std::min(kTileSize, block_.count - offset_);
  decoded_ = cleaned_ = false;
  has_difference_ = has_size_ = {};
  hidden_ = 0;
  if (count_ == kTileSize && included_[0] == kTileSize && included_[1] == kTileSize &&
      block_.hidden.count() == 0)
    return;
  excluded_[0] = block_.hidden.From(offset_);
  hidden_ = ops_.count_marked(excluded_[0].data());
  for (int word = count_ / 64; word < kMaskWords; ++word)
    excluded_[0][word] |= ~uint64_t{0} << std::max(count_ - word * 64, 0);
  excluded_[1] = excluded_[0];
  included_ = {count_ - hidden_, count_ - hidden_};
}

template <typename T>
void Tile<T>::DecodeAll() const {
  Decode(kActual);
  Decode(kGolden);
  if (plan_.candidates() == 2) Decode(kBaseline);
  for (int operand = 0; hidden_ > 0 && operand <= plan_.candidates(); ++operand)
    Blank(operand, excluded_[0]);
  values_[kBaselineGolden] = values_[kGolden];
  decoded_ = true;
}

template <typename T>
void Tile<T>::SubtractIntegers(int candidate, T* out) const {
  if constexpr (std::is_same_v<T, double>) {
    std::array<kernels::WideIntegers, 2> sides;
    std::array<std::array<uint8_t, kTileSize * sizeof(int64_t)>, 2> short_tiles;
    for (const int side : {0, 1}) {
      const int operand = side == 0 ? OperandOf(candidate) : kGolden;
      sides[side] = {bytes(operand), plan_.dtypes[operand]->kind == Dtype::Kind::kSigned};
      if (count_ == padded()) continue;
      std::copy_n(bytes(operand), count_ * sizeof(int64_t), short_tiles[side].begin());
      std::fill_n(&short_tiles[side][count_ * sizeof(int64_t)],
                  (padded() - count_) * sizeof(int64_t), 0);
      sides[side].bytes = short_tiles[side].data();
    }
    kernels::SubtractIntegers(sides[0], sides[1], padded(), out);
    if (included_[candidate] < count_)
      ops_.blank(out, excluded_[candidate].data(), padded(), 0, out);
  }
}

template <typename T>
const T* Tile<T>::difference(int candidate) const {
  T* const out = differences_[candidate];
  if (std::exchange(has_difference_[candidate], true)) return out;
  if (wide_integers_[candidate]) {
    SubtractIntegers(candidate, out);
    return out;
  }
  ops_.subtract(value(candidate), golden(candidate), padded(), out);
  if (parts_ == 2) {
    alignas(64) T imaginary[kTileSize];
    ops_.subtract(value(candidate, 1), golden(candidate, 1), padded(), imaginary);
    ops_.modulus(out, imaginary, padded(), out);
  }
  return out;
}

template <typename T>
const T* Tile<T>::size(int candidate) const {
  if (parts_ == 1) return golden(candidate);
  if (!std::exchange(has_size_[candidate], true)) {
    ops_.modulus(golden(candidate), golden(candidate, 1), padded(), sizes_[candidate]);
  }
  return sizes_[candidate];
}

template <typename T>
void Tile<T>::Decode(int operand) const {
  const Dtype& dtype = *plan_.dtypes[operand];
  const uint8_t* const in = bytes(operand);
  T* const real = buffers_[0][operand];
  T* const imaginary = buffers_[1][operand];
  values_[operand] = {real, imaginary};
  if (dtype.is_complex()) return DecodeComplex(dtype, in, count_, real, imaginary);
  if (parts_ == 2) std::fill_n(imaginary, padded(), T{0});
  if (dtype.encoding == kernels::kOwnEncoding<T> && count_ == padded() &&
      reinterpret_cast<uintptr_t>(in) % sizeof(T) == 0) {
    values_[operand][0] = reinterpret_cast<const T*>(in);
  } else {
    DecodeNumbers(dtype, in, count_, real);
  }
}

template <typename T>
TileMask Tile<T>::Nonfinite(int operand) const {
  TileMask all = {};
  if (plan_.dtypes[operand] == nullptr || plan_.dtypes[operand]->is_integral()) return all;
  for (int part = 0; part < parts_; ++part) {
    TileMask mask = {};
    ops_.mark_nonfinite(Values(operand, part), padded(), mask.data());
    for (int word = 0; word < kMaskWords; ++word) all[word] |= mask[word];
  }
  return all;
}

template <typename T>
TileMask Tile<T>::Equal(int operand, int other) const {
  TileMask all;
  all.fill(~uint64_t{0});
  for (int part = 0; part < parts_; ++part) {
    TileMask mask = {};
    ops_.mark_equal(values_[operand][part], values_[other][part], padded(), mask.data());
    for (int word = 0; word < kMaskWords; ++word) all[word] &= mask[word];
  }
  return all;
}

template <typename T>
TileMask Tile<T>::Nan(int operand, const TileMask& nonfinite) const {
  if (!AnyMarked(nonfinite)) return {};
  TileMask mask = Equal(operand, operand);
  for (int word = 0; word < kMaskWords; ++word) mask[word] = nonfinite[word] & ~mask[word];
  return mask;
}

template <typename T>
void Tile<T>::Classify(const std::array<TileMask, kOperands>& nonfinite,
                       NonfiniteMasks& masks) const {
  const NonfiniteRule rule = plan_.nonfinite;
  const bool consults_baseline =
      plan_.candidates() == 2 && (rule == NonfiniteRule::kZero || rule == NonfiniteRule::kThreeWay);
  // With a finite golden, equality to it matters only where the baseline alone is not finite.
  const bool consults_golden = AnyMarked(nonfinite[kGolden]) || rule == NonfiniteRule::kThreeWay;
  const TileMask nan_a = Nan(kActual, nonfinite[kActual]);
  const TileMask nan_g = Nan(kGolden, nonfinite[kGolden]);
  const TileMask nan_b = consults_baseline ? Nan(kBaseline, nonfinite[kBaseline]) : TileMask{};
  const TileMask equal_g = consults_golden ? Equal(kActual, kGolden) : TileMask{};
  const TileMask equal_b = consults_baseline ? Equal(kActual, kBaseline) : TileMask{};
  for (int w = 0; w < kMaskWords; ++w) {
    const uint64_t a = nonfinite[kActual][w];
    const uint64_t g = nonfinite[kGolden][w];
    const uint64_t b = nonfinite[kBaseline][w];
    const uint64_t like_neither = ~(equal_g[w] | equal_b[w] | (nan_a[w] & (nan_g[w] | nan_b[w])));
    masks.counted[w] = a | g;
    masks.golden[w] = g;
    masks.nan[w] = nan_a[w] | nan_g[w];
    masks.infinite_against_finite[w] = a & ~nan_a[w] & ~g;
    if (rule == NonfiniteRule::kMatch) {
      masks.mismatches[w] = (a | g) & ~equal_g[w] & ~(plan_.equal_nan ? nan_a[w] & nan_g[w] : 0);
    } else if (rule == NonfiniteRule::kZero) {
      masks.mismatches[w] = (a | g) & like_neither;
    } else if (rule == NonfiniteRule::kThreeWay) {
      const uint64_t infinite = (a & ~nan_a[w]) | (g & ~nan_g[w]) | (b & ~nan_b[w]);
      masks.counted[w] |= b;
      masks.mismatches[w] =
          ((nan_a[w] ^ nan_g[w]) & (nan_a[w] ^ nan_b[w])) | (infinite & ~equal_g[w] & ~equal_b[w]);
      masks.unjudged[w] = masks.counted[w] & ~masks.mismatches[w] & like_neither;
    }
  }
}

// Such a position then counts as an infinity on both sides.
template <typename T>
void Tile<T>::AcceptOverflow(NonfiniteMasks& masks) const {
  const Rounding rounding(*plan_.judged);
  const double overflow = rounding.largest() + rounding.Spacing(rounding.largest()) / 2;
  ForEachMarked(TileMask(masks.infinite_against_finite), [&](int i) {
    for (int part = 0; part < parts_; ++part) {
      const T a = value(0, part)[i];
      const T g = golden(0, part)[i];
      if (std::isinf(a) ? (a > 0 ? g : -g) < overflow : std::abs(a - g) > rounding.Spacing(g))
        return true;
    }
    const uint64_t bit = uint64_t{1} << (i % 64);
    masks.golden[i / 64] |= bit;
    masks.mismatches[i / 64] &= ~bit;
    masks.infinite_against_finite[i / 64] &= ~bit;
    return true;
  });
}

template <typename T>
void Tile<T>::Blank(int slot, const TileMask& mask) const {
  if (decoded_) has_difference_ = has_size_ = {};
  for (int part = 0; part < parts_; ++part) {
    ops_.blank(values_[slot][part], mask.data(), padded(), 0, buffers_[part][slot]);
    values_[slot][part] = buffers_[part][slot];
  }
}

template <typename T>
bool Tile<T>::Clean(NonfiniteMasks& masks) {
  const std::array<TileMask, kOperands> nonfinite = {Nonfinite(kActual), Nonfinite(kGolden),
                                                     Nonfinite(kBaseline)};
  if (std::ranges::none_of(nonfinite, AnyMarked)) return false;
  cleaned_ = true;
  Classify(nonfinite, masks);
  if (plan_.accepts_overflow && AnyMarked(masks.infinite_against_finite)) AcceptOverflow(masks);
  if (plan_.nonfinite == NonfiniteRule::kZero) {
    for (int operand = 0; operand < kOperands; ++operand) {
      if (AnyMarked(nonfinite[operand])) Blank(operand, nonfinite[operand]);
    }
    values_[kBaselineGolden] = values_[kGolden];
    return true;
  }
  // The baseline goes first, since its golden is still the buffer that the actual's will replace.
  for (int candidate = plan_.candidates() - 1; candidate >= 0; --candidate) {
    const int operand = OperandOf(candidate);
    for (int w = 0; w < kMaskWords; ++w) {
      excluded_[candidate][w] |= plan_.nonfinite == NonfiniteRule::kThreeWay
                                     ? masks.counted[w]
                                     : nonfinite[operand][w] | nonfinite[kGolden][w];
    }
    included_[candidate] = kTileSize - ops_.count_marked(excluded_[candidate].data());
    Blank(operand, excluded_[candidate]);
    Blank(GoldenSlot(candidate), excluded_[candidate]);
  }
  return true;
}

template <typename T>
Element Tile<T>::ElementAt(int i, double error) const {
  Element element{.index = block_.first + offset_ + i, .error = error};
  for (int operand = 0; operand < kOperands; ++operand) {
    if (plan_.dtypes[operand] == nullptr) continue;
    std::memcpy(element.bytes[operand].data(), bytes(operand, i), plan_.dtypes[operand]->bytes());
  }
  if (const float* const scales = block_.floats(v1::ROLE_SCALES, offset_))
    element.scale = scales[i];
  if (const float* const zeros = block_.floats(v1::ROLE_ZERO_POINTS, offset_))
    element.zero_point = zeros[i];
  return element;
}

template <typename T>
int Tile<T>::Find(int candidate, const T* values, T wanted) const {
  alignas(64) T repeated[kTileSize];
  ops_.fill(wanted, padded(), repeated);
  TileMask equal = {};
  ops_.mark_equal(values, repeated, padded(), equal.data());
  int found = count_ - 1;
  ForEachMarked(Without(equal, excluded_[candidate]), [&](int i) { return found = i, false; });
  return found;
}

template class Tile<float>;
template class Tile<double>;

}  // namespace precision
