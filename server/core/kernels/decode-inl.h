// From the bytes of any dtype to float or double.

#if defined(PRECISION_DECODE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PRECISION_DECODE_INL_H_
#undef PRECISION_DECODE_INL_H_
#else
#define PRECISION_DECODE_INL_H_
#endif

#include <hwy/highway.h>

#include <type_traits>

#include "server/core/kernels/kernels.h"
#include "server/core/kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace precision::kernels::HWY_NAMESPACE {

// File data has no alignment, so it is loaded as bytes.
template <class D>
HWY_INLINE hn::Vec<D> LoadBytes(D d, const uint8_t* in) {
#if HWY_TARGET == HWY_SCALAR
  hn::TFromD<D> value;
  std::memcpy(&value, in, sizeof value);
  return hn::Set(d, value);
#else
  return hn::BitCast(d, hn::LoadU(hn::Repartition<uint8_t, D>(), in));
#endif
}

// Highway's own conversion loses infinity and NaN on targets without the instruction.
template <class DF>
HWY_INLINE hn::Vec<DF> LoadFloat16(DF df, const uint8_t* in) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  return hn::PromoteTo(df, LoadBytes(hn::Rebind<hwy::float16_t, DF>(), in));
#else
  const hn::RebindToSigned<DF> di;
  const auto bits = hn::PromoteTo(di, LoadBytes(hn::Rebind<uint16_t, DF>(), in));
  const auto magnitude = hn::And(bits, hn::Set(di, 0x7FFF));
  const auto sign = hn::BitCast(df, hn::ShiftLeft<16>(hn::Xor(bits, magnitude)));
  const auto rebias = hn::IfThenElse(hn::Gt(magnitude, hn::Set(di, 0x7BFF)),
                                     hn::Set(di, (255 - 31) << 23), hn::Set(di, (127 - 15) << 23));
  const auto normal = hn::BitCast(df, hn::Add(hn::ShiftLeft<13>(magnitude), rebias));
  const auto subnormal = hn::Mul(hn::ConvertTo(df, magnitude), hn::Set(df, 0x1p-24F));
  const auto is_subnormal = hn::RebindMask(df, hn::Lt(magnitude, hn::Set(di, 0x400)));
  return hn::Or(sign, hn::IfThenElse(is_subnormal, subnormal, normal));
#endif
}

// Codes of a sign, an exponent and a mantissa. Those above kLargest are NaN, or else infinity.
template <int kExponentBits, int kMantissaBits, int kLargest, int kInfinity, class DF, class Codes>
HWY_INLINE hn::Vec<DF> Minifloat(DF df, Codes codes) {
  constexpr int kBits = kExponentBits + kMantissaBits;
  constexpr int kBias = (1 << (kExponentBits - 1)) - 1;
  const hn::RebindToSigned<DF> di;
  const auto magnitude = hn::And(codes, hn::Set(di, (1 << kBits) - 1));
  const auto normal =
      hn::Add(hn::ShiftLeft<23 - kMantissaBits>(magnitude), hn::Set(di, (127 - kBias) << 23));
  const auto subnormal =
      hn::Mul(hn::ConvertTo(df, magnitude), hn::Set(df, 2.0F / (1 << (kBias + kMantissaBits))));
  auto bits = hn::IfThenElse(hn::Lt(magnitude, hn::Set(di, 1 << kMantissaBits)),
                             hn::BitCast(di, subnormal), normal);
  if constexpr (kLargest + 1 < 1 << kBits)
    bits = hn::IfThenElse(hn::Gt(magnitude, hn::Set(di, kLargest)), hn::Set(di, 0x7FC00000), bits);
  if constexpr (kInfinity > 0)
    bits = hn::IfThenElse(hn::Eq(magnitude, hn::Set(di, kInfinity)), hn::Set(di, 0x7F800000), bits);
  return hn::BitCast(
      df, hn::Or(bits, hn::And(hn::ShiftLeft<31 - kBits>(codes), hn::Set(di, INT32_MIN))));
}

// Lanes from element `i` on, of an encoding that float holds exactly.
template <Encoding kEncoding, class DF>
HWY_INLINE hn::Vec<DF> LoadFloat(DF df, const float* table, const uint8_t* in, ptrdiff_t i) {
  using enum Encoding;
  if constexpr (kEncoding == kFloat32) {
    return LoadBytes(df, in + 4 * i);
  } else if constexpr (kEncoding == kFloat16) {
    return LoadFloat16(df, in + 2 * i);
  } else {
    constexpr bool kShort = kEncoding == kBfloat16 || kEncoding == kInt16 || kEncoding == kUint16;
    using Bits = std::conditional_t<kShort, uint16_t, uint8_t>;
    using Raw = std::conditional_t<kEncoding == kInt8 || kEncoding == kInt16,
                                   std::make_signed_t<Bits>, Bits>;
    const hn::RebindToSigned<DF> di;
    const auto wide = hn::PromoteTo(di, LoadBytes(hn::Rebind<Raw, DF>(), in + sizeof(Raw) * i));
    if constexpr (kEncoding == kBfloat16) {
      return hn::BitCast(df, hn::ShiftLeft<16>(wide));
    } else if constexpr (kEncoding == kTable) {
      return hn::GatherIndex(df, table, wide);
    } else if constexpr (kEncoding == kE4m3fn) {
      return Minifloat<4, 3, 0x7E, 0>(df, wide);
    } else if constexpr (kEncoding == kE5m2) {
      return Minifloat<5, 2, 0x7B, 0x7C>(df, wide);
    } else if constexpr (kEncoding == kE2m1) {
      return Minifloat<2, 1, 7, 0>(df, wide);
    } else if constexpr (kEncoding == kBool) {
      return hn::ConvertTo(df, hn::Min(wide, hn::Set(di, 1)));
    } else {
      return hn::ConvertTo(df, wide);
    }
  }
}

// One vector of T from element `i` on.
template <typename T, Encoding kEncoding>
HWY_INLINE hn::Vec<Tag<T>> Load(const float* table, const uint8_t* in, ptrdiff_t i) {
  using enum Encoding;
  const Tag<T> d;
  const hn::Rebind<int32_t, Tag<T>> di;
  if constexpr (std::is_same_v<T, float>) {
    return LoadFloat<kEncoding>(d, table, in, i);
  } else if constexpr (kEncoding == kFloat64) {
    return LoadBytes(d, in + 8 * i);
  } else if constexpr (kEncoding == kInt32) {
    return hn::PromoteTo(d, LoadBytes(di, in + 4 * i));
  } else if constexpr (kEncoding == kUint32) {
    const auto centred = hn::Xor(LoadBytes(di, in + 4 * i), hn::Set(di, INT32_MIN));
    return hn::Add(hn::PromoteTo(d, centred), hn::Set(d, 0x1p31));
  } else if constexpr (kEncoding == kInt64 || kEncoding == kUint64) {
    using Raw = std::conditional_t<kEncoding == kInt64, int64_t, uint64_t>;
    return hn::ConvertTo(d, LoadBytes(hn::Rebind<Raw, Tag<T>>(), in + 8 * i));
  } else {
    return hn::PromoteTo(d, LoadFloat<kEncoding>(hn::Rebind<float, Tag<T>>(), table, in, i));
  }
}

template <typename T>
HWY_INLINE hn::Vec<Tag<double>> LoadAsDouble(const T* x) {
  return Load<double, kOwnEncoding<T>>(nullptr, reinterpret_cast<const uint8_t*>(x), 0);
}

// Asks for the bytes that a loop will reach soon. The hardware's own prefetcher stops at each page.
template <Encoding kEncoding>
HWY_INLINE void ReadAhead(const uint8_t* in, ptrdiff_t i) {
  using enum Encoding;
  constexpr int kBytes = kEncoding == kFloat64 || kEncoding == kInt64 || kEncoding == kUint64   ? 8
                         : kEncoding == kFloat32 || kEncoding == kInt32 || kEncoding == kUint32 ? 4
                         : kEncoding == kFloat16 || kEncoding == kBfloat16 || kEncoding == kInt16 ||
                                 kEncoding == kUint16
                             ? 2
                             : 1;
  __builtin_prefetch(in + kBytes * (i + kTileSize));
}

template <typename T, Encoding kEncoding>
void DecodeAs(const float* table, const uint8_t* in, int count, T* out) {
#pragma GCC unroll 4
  for (int i = 0; i < count; i += kLanes<T>) {
    ReadAhead<kEncoding>(in, i);
    hn::StoreU(Load<T, kEncoding>(table, in, i), Tag<T>(), out + i);
  }
}

template <typename T, Encoding... kEncodings>
void DecodeOneOf(Encoding encoding, const float* table, const uint8_t* in, int count, T* out) {
  ((encoding == kEncodings ? DecodeAs<T, kEncodings>(table, in, count, out) : void()), ...);
}

template <typename T>
void Decode(Encoding encoding, const float* table, const uint8_t* in, int count, T* out) {
  using enum Encoding;
  DecodeOneOf<T, kFloat16, kBfloat16, kFloat32, kInt8, kInt16, kUint8, kUint16, kBool, kTable,
              kE4m3fn, kE5m2, kE2m1>(encoding, table, in, count, out);
  if constexpr (std::is_same_v<T, double>) {
    DecodeOneOf<T, kFloat64, kInt32, kUint32, kInt64, kUint64>(encoding, table, in, count, out);
  }
}

}  // namespace precision::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
