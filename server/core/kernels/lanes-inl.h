// What every kernel shares. Like each -inl.h file, it is compiled once per instruction set.

#if defined(PRECISION_LANES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PRECISION_LANES_INL_H_
#undef PRECISION_LANES_INL_H_
#else
#define PRECISION_LANES_INL_H_
#endif

#include <hwy/highway.h>

#include <cstring>

#include "server/core/kernels/kernels.h"

HWY_BEFORE_NAMESPACE();
namespace precision::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
using Tag = hn::CappedTag<T, 16>;

template <typename T>
inline constexpr int kLanes = static_cast<int>(hn::MaxLanes(Tag<T>()));

template <typename T>
HWY_INLINE T Sum(hn::Vec<Tag<T>> v) {
  return hn::GetLane(hn::SumOfLanes(Tag<T>(), v));
}

// Platforms disagree on what Max makes of NaN, so no caller relies on it.
template <typename T>
HWY_INLINE T Largest(hn::Vec<Tag<T>> v) {
  return hn::GetLane(hn::MaxOfLanes(Tag<T>(), v));
}

// Writes one vector's mask at element `i` of a tile's mask. Calls must come in index order.
template <typename T>
HWY_INLINE void PutMask(hn::Mask<Tag<T>> lanes, int i, uint64_t* mask) {
  uint8_t* const at = reinterpret_cast<uint8_t*>(mask) + i / 8;
  uint8_t bits[8] = {};
  hn::StoreMaskBits(Tag<T>(), lanes, bits);
  if constexpr (kLanes<T> >= 8) {
    std::memcpy(at, bits, kLanes<T> / 8);
  } else {
    *at = static_cast<uint8_t>(i % 8 == 0 ? bits[0] : *at | bits[0] << (i % 8));
  }
}

// The lanes' bits from the low end of `word`.
template <typename T>
HWY_INLINE hn::Mask<Tag<T>> MaskFromWord(uint64_t word) {
  word &= (uint64_t{1} << kLanes<T>)-1;
  uint8_t bits[8];
  std::memcpy(bits, &word, sizeof bits);
  return hn::LoadMaskBits(Tag<T>(), bits);
}

// Counts true lanes. A tile is too short to overflow it.
template <typename T>
class LaneCounter {
 public:
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  // Masks have registers of their own here, and counting them leaves the vector units free.
  HWY_INLINE void Add(hn::Mask<Tag<T>> lanes) { count_ += hn::CountTrue(Tag<T>(), lanes); }
  HWY_INLINE int Total() const { return static_cast<int>(count_); }

 private:
  size_t count_ = 0;
#else
  HWY_INLINE LaneCounter() : counts_(hn::Zero(Signed())) {}
  HWY_INLINE void Add(hn::Mask<Tag<T>> lanes) {
    counts_ = hn::Sub(counts_, hn::BitCast(Signed(), hn::VecFromMask(Tag<T>(), lanes)));
  }
  HWY_INLINE int Total() const {
    return static_cast<int>(hn::GetLane(hn::SumOfLanes(Signed(), counts_)));
  }

 private:
  using Signed = hn::RebindToSigned<Tag<T>>;
  hn::Vec<Signed> counts_;
#endif
};

}  // namespace precision::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
