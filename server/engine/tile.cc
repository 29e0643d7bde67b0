#include "server/engine/tile.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

namespace precision {

using kernels::kMaskWords;
using kernels::kTileSize;

template <typename T>
Tile<T>::Tile(const ScanPlan& plan, const BlockData& block) : plan_(plan), block_(block) {
  for (const Dtype* const dtype : plan.dtypes) {
    if (dtype != nullptr && dtype->is_complex()) parts_ = 2;
  }
}

template <typename T>
void Tile<T>::Load(int index) {
  offset_ = index * kTileSize;
  count_ = std::min(kTileSize, block_.count - offset_);
  decoded_ = false;
  if (count_ == kTileSize && included_[0] == kTileSize && included_[1] == kTileSize) return;
  for (int word = 0; word < kMaskWords; ++word) {
    const int valid = std::clamp(count_ - word * 64, 0, 64);
    excluded_[0][word] = excluded_[1][word] = valid == 64 ? 0 : ~uint64_t{0} << valid;
  }
  included_ = {count_, count_};
}

template <typename T>
void Tile<T>::DecodeAll() const {
  Decode(kActual);
  Decode(kGolden);
  if (plan_.devices() == 2) Decode(kBaseline);
  values_[kBaselineGolden] = values_[kGolden];
  decoded_ = true;
}

// Decodes `count` numbers and zeros up to the next multiple of 64, reading nothing past them.
template <typename T>
void Tile<T>::DecodeParts(const Dtype& dtype, const uint8_t* in, int count, T* out) const {
  const size_t bytes = dtype.bytes() / (dtype.is_complex() ? 2 : 1);
  const int whole = count & ~63;
  ops_.decode(dtype.encoding, dtype.table.data(), in, whole, out);
  if (whole == count) return;
  std::array<uint8_t, 64 * sizeof(double)> rest = {};
  std::memcpy(rest.data(), in + whole * bytes, (count - whole) * bytes);
  ops_.decode(dtype.encoding, dtype.table.data(), rest.data(), 64, out + whole);
  std::fill(out + count, out + whole + 64, T{0});
}

template <typename T>
void Tile<T>::Decode(int role) const {
  const Dtype& dtype = *plan_.dtypes[role];
  const uint8_t* const in = bytes(role);
  T* const real = buffers_[0][role];
  T* const imaginary = buffers_[1][role];
  values_[role] = {real, imaginary};
  if (parts_ == 2) std::fill_n(imaginary, padded(), T{0});
  if (dtype.is_complex()) {
    std::fill_n(real, padded(), T{0});
    T* const pairs = buffers_[0][kBaselineGolden];
    for (int first = 0; first < count_; first += kTileSize / 2) {
      const int here = std::min(kTileSize / 2, count_ - first);
      DecodeParts(dtype, bytes(role, first), 2 * here, pairs);
      for (ptrdiff_t i = 0; i < here; ++i) {
        real[first + i] = pairs[2 * i];
        imaginary[first + i] = pairs[2 * i + 1];
      }
    }
  } else if (dtype.encoding == kernels::kOwnEncoding<T> && count_ == padded() &&
             reinterpret_cast<uintptr_t>(in) % sizeof(T) == 0) {
    values_[role][0] = reinterpret_cast<const T*>(in);
  } else {
    DecodeParts(dtype, in, count_, real);
  }
}

template <typename T>
TileMask Tile<T>::Nonfinite(int role) const {
  TileMask all = {};
  if (plan_.dtypes[role] == nullptr || plan_.dtypes[role]->is_integral()) return all;
  for (int part = 0; part < parts_; ++part) {
    TileMask mask = {};
    ops_.mark_nonfinite(Values(role, part), padded(), mask.data());
    for (int word = 0; word < kMaskWords; ++word) all[word] |= mask[word];
  }
  return all;
}

template <typename T>
TileMask Tile<T>::Equal(int role, int other) const {
  TileMask all;
  all.fill(~uint64_t{0});
  for (int part = 0; part < parts_; ++part) {
    TileMask mask = {};
    ops_.mark_equal(values_[role][part], values_[other][part], padded(), mask.data());
    for (int word = 0; word < kMaskWords; ++word) all[word] &= mask[word];
  }
  return all;
}

template <typename T>
TileMask Tile<T>::Nan(int role, const TileMask& nonfinite) const {
  if (!AnyMarked(nonfinite)) return {};
  TileMask mask = Equal(role, role);
  for (int word = 0; word < kMaskWords; ++word) mask[word] = nonfinite[word] & ~mask[word];
  return mask;
}

template <typename T>
void Tile<T>::Classify(const std::array<TileMask, kRoles>& nonfinite, NonfiniteMasks& masks) const {
  const NonfiniteRule rule = plan_.nonfinite;
  const bool consults_baseline =
      plan_.devices() == 2 && (rule == NonfiniteRule::kZero || rule == NonfiniteRule::kThreeWay);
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

template <typename T>
void Tile<T>::Blank(int slot, const TileMask& mask) {
  for (int part = 0; part < parts_; ++part) {
    ops_.blank(values_[slot][part], mask.data(), padded(), buffers_[part][slot]);
    values_[slot][part] = buffers_[part][slot];
  }
}

template <typename T>
bool Tile<T>::Clean(NonfiniteMasks& masks) {
  const std::array<TileMask, kRoles> nonfinite = {Nonfinite(kActual), Nonfinite(kGolden),
                                                  Nonfinite(kBaseline)};
  if (std::ranges::none_of(nonfinite, AnyMarked)) return false;
  Classify(nonfinite, masks);
  if (plan_.nonfinite == NonfiniteRule::kZero) {
    for (int role = 0; role < kRoles; ++role) {
      if (AnyMarked(nonfinite[role])) Blank(role, nonfinite[role]);
    }
    values_[kBaselineGolden] = values_[kGolden];
    return true;
  }
  // The baseline goes first, since its golden is still the buffer that the actual's will replace.
  for (int device = plan_.devices() - 1; device >= 0; --device) {
    const int role = RoleOfDevice(device);
    for (int w = 0; w < kMaskWords; ++w) {
      excluded_[device][w] |= plan_.nonfinite == NonfiniteRule::kThreeWay
                                  ? masks.counted[w]
                                  : nonfinite[role][w] | nonfinite[kGolden][w];
    }
    included_[device] = kTileSize - ops_.count_marked(excluded_[device].data());
    Blank(role, excluded_[device]);
    Blank(GoldenSlot(device), excluded_[device]);
  }
  return true;
}

template <typename T>
Element Tile<T>::ElementAt(int i, double error) const {
  Element element{.index = block_.first + offset_ + i, .error = error};
  for (int role = 0; role < kRoles; ++role) {
    if (plan_.dtypes[role] == nullptr) continue;
    std::memcpy(element.bytes[role].data(), bytes(role, i), plan_.dtypes[role]->bytes());
  }
  return element;
}

template class Tile<float>;
template class Tile<double>;

}  // namespace precision
