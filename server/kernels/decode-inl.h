// From the bytes of any dtype to float or double.

#if defined(PRECISION_DECODE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PRECISION_DECODE_INL_H_
#undef PRECISION_DECODE_INL_H_
#else
#define PRECISION_DECODE_INL_H_
#endif

#include <hwy/highway.h>

#include <type_traits>

#include "server/kernels/kernels.h"
#include "server/kernels/lanes-inl.h"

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

// Loads lanes of an encoding that float holds exactly, stored as the integer type Raw.
template <Encoding kEncoding, typename Raw, class DF>
HWY_INLINE hn::Vec<DF> LoadFloat(DF df, const float* table, const uint8_t* in) {
  if constexpr (kEncoding == Encoding::kFloat32) {
    return LoadBytes(df, in);
  } else if constexpr (kEncoding == Encoding::kFloat16) {
    return LoadFloat16(df, in);
  } else {
    const hn::RebindToSigned<DF> di;
    const auto wide = hn::PromoteTo(di, LoadBytes(hn::Rebind<Raw, DF>(), in));
    if constexpr (kEncoding == Encoding::kBfloat16) {
      return hn::BitCast(df, hn::ShiftLeft<16>(wide));
    } else if constexpr (kEncoding == Encoding::kTable) {
      return hn::GatherIndex(df, table, wide);
    } else if constexpr (kEncoding == Encoding::kBool) {
      return hn::ConvertTo(df, hn::Min(wide, hn::Set(di, 1)));
    } else {
      return hn::ConvertTo(df, wide);
    }
  }
}

template <Encoding kEncoding, typename Raw, typename T>
void DecodeNarrow(const float* table, const uint8_t* in, int count, T* out) {
  const Tag<T> d;
  const hn::Rebind<float, Tag<T>> df;
#pragma GCC unroll 4
  for (int i = 0; i < count; i += kLanes<T>) {
    const auto v = LoadFloat<kEncoding, Raw>(df, table, in + i * sizeof(Raw));
    if constexpr (std::is_same_v<T, float>) {
      hn::StoreU(v, d, out + i);
    } else {
      hn::StoreU(hn::PromoteTo(d, v), d, out + i);
    }
  }
}

template <typename Raw>
void DecodeWideInteger(const uint8_t* in, int count, double* out) {
  const Tag<double> d;
  const hn::Rebind<int32_t, Tag<double>> di;
  for (int i = 0; i < count; i += kLanes<double>) {
    const uint8_t* const at = in + i * sizeof(Raw);
    if constexpr (std::is_same_v<Raw, int32_t>) {
      hn::StoreU(hn::PromoteTo(d, LoadBytes(di, at)), d, out + i);
    } else if constexpr (std::is_same_v<Raw, uint32_t>) {
      const auto centred = hn::Xor(LoadBytes(di, at), hn::Set(di, INT32_MIN));
      hn::StoreU(hn::Add(hn::PromoteTo(d, centred), hn::Set(d, 0x1p31)), d, out + i);
    } else {
      hn::StoreU(hn::ConvertTo(d, LoadBytes(hn::Rebind<Raw, Tag<double>>(), at)), d, out + i);
    }
  }
}

template <typename T>
void Decode(Encoding encoding, const float* table, const uint8_t* in, int count, T* out) {
  using E = Encoding;
  switch (encoding) {
    case E::kFloat16:
      return DecodeNarrow<E::kFloat16, uint16_t>(table, in, count, out);
    case E::kBfloat16:
      return DecodeNarrow<E::kBfloat16, uint16_t>(table, in, count, out);
    case E::kFloat32:
      return DecodeNarrow<E::kFloat32, uint32_t>(table, in, count, out);
    case E::kInt8:
      return DecodeNarrow<E::kInt8, int8_t>(table, in, count, out);
    case E::kInt16:
      return DecodeNarrow<E::kInt16, int16_t>(table, in, count, out);
    case E::kUint8:
      return DecodeNarrow<E::kUint8, uint8_t>(table, in, count, out);
    case E::kUint16:
      return DecodeNarrow<E::kUint16, uint16_t>(table, in, count, out);
    case E::kBool:
      return DecodeNarrow<E::kBool, uint8_t>(table, in, count, out);
    case E::kTable:
      return DecodeNarrow<E::kTable, uint8_t>(table, in, count, out);
    default:
      break;
  }
  if constexpr (std::is_same_v<T, double>) {
    if (encoding == E::kFloat64) std::memcpy(out, in, count * sizeof(double));
    if (encoding == E::kInt32) DecodeWideInteger<int32_t>(in, count, out);
    if (encoding == E::kUint32) DecodeWideInteger<uint32_t>(in, count, out);
    if (encoding == E::kInt64) DecodeWideInteger<int64_t>(in, count, out);
    if (encoding == E::kUint64) DecodeWideInteger<uint64_t>(in, count, out);
  }
}

}  // namespace precision::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
