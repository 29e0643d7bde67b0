#include "server/core/tensor/dtype.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <utility>

#include "server/core/base/numbers.h"
#include "server/core/base/text.h"

namespace precision {
namespace {

using kernels::Encoding;
using Kind = Dtype::Kind;

static_assert(std::numeric_limits<long double>::digits >= 64);
static_assert(std::endian::native == std::endian::little);

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinity = std::numeric_limits<float>::infinity();

// The value of a sign-exponent-mantissa code with subnormals, as if no code were special.
float Minifloat(int code, int exponent_bits, int mantissa_bits, int bias) {
  const int mantissa = code & ((1 << mantissa_bits) - 1);
  const int exponent = (code >> mantissa_bits) & ((1 << exponent_bits) - 1);
  const int significand = exponent == 0 ? mantissa : mantissa + (1 << mantissa_bits);
  const float size =
      std::ldexp(static_cast<float>(significand), std::max(exponent, 1) - bias - mantissa_bits);
  return ((code >> (exponent_bits + mantissa_bits)) & 1) != 0 ? -size : size;
}

float Float16(int code) {
  const float value = Minifloat(code, 5, 10, 15);
  if ((code & 0x7FFF) < 0x7C00) return value;
  return (code & 0x3FF) == 0 ? std::copysign(kInfinity, value) : kNan;
}

float E5m2(int code) { return Float16(code << 8); }
float E4m3fn(int code) { return (code & 0x7F) == 0x7F ? kNan : Minifloat(code, 4, 3, 7); }
float E4m3fnuz(int code) { return code == 0x80 ? kNan : Minifloat(code, 4, 3, 8); }
float E5m2fnuz(int code) { return code == 0x80 ? kNan : Minifloat(code, 5, 2, 16); }
float E8m0(int code) { return code == 0xFF ? kNan : std::ldexp(1.0F, code - 127); }
float E2m1(int code) { return Minifloat(code, 2, 1, 1); }
float E1m2(int code) { return Minifloat(code, 1, 2, 1); }
float E2m3(int code) { return Minifloat(code, 2, 3, 1); }
float E3m2(int code) { return Minifloat(code, 3, 2, 3); }
float Int2(int code) { return static_cast<float>((code & 1) - (code & 2)); }
float Uint2(int code) { return static_cast<float>(code & 3); }
float Int4(int code) { return static_cast<float>((code & 7) - (code & 8)); }
float Uint4(int code) { return static_cast<float>(code & 15); }

// After the sign, a prefix code gives the width of the exponent; the fraction takes what is left.
float Hifloat8(int code) {
  const int body = code & 0x7F;
  const float sign = code < 0x80 ? 1.0F : -1.0F;
  if (body == 0) return code == 0 ? 0.0F : kNan;
  if (body == 0x6F) return sign * kInfinity;
  if (body < 8) return std::ldexp(sign, body - 23);
  const int exponent_bits = body >= 0x20 ? 1 + (body >> 5) : body >> 4;
  const int fraction_bits = std::min(3, 5 - exponent_bits);
  int exponent = 0;
  if (exponent_bits > 0) {
    const int hidden = 1 << (exponent_bits - 1);
    const int field = body >> fraction_bits;
    exponent = (hidden | (field & (hidden - 1))) * ((field & hidden) != 0 ? -1 : 1);
  }
  const int significand = (1 << fraction_bits) | (body & ((1 << fraction_bits) - 1));
  return std::ldexp(sign * static_cast<float>(significand), exponent - fraction_bits);
}

Dtype Tabled(std::string_view name, Kind kind, int bits, int acl, float (*value)(int),
             std::vector<std::string_view> aliases = {}, kernels::FloatGrid grid = {},
             Encoding encoding = Encoding::kTable) {
  Dtype dtype{name, kind, bits, encoding, acl, std::move(aliases), grid};
  for (int code = 0; code < 256; ++code) dtype.table.push_back(value(code));
  return dtype;
}

template <typename T>
T Load(const uint8_t* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

}  // namespace

std::span<const Dtype> AllDtypes() {
  // clang-format off
  static const auto* const kDtypes = new std::vector<Dtype>{
      {"float64", Kind::kFloat, 64, Encoding::kFloat64, 11, {"double", "fp64", "f64"},
       {52, -1022, 0x7FEFFFFFFFFFFFFF}},
      {"float32", Kind::kFloat, 32, Encoding::kFloat32, 0, {"float", "single", "fp32", "f32"},
       {23, -126, 0x7F7FFFFF}},
      {"float16", Kind::kFloat, 16, Encoding::kFloat16, 1, {"half", "fp16", "f16"},
       {10, -14, 0x7BFF}},
      {"bfloat16", Kind::kFloat, 16, Encoding::kBfloat16, 27, {"bf16"}, {7, -126, 0x7F7F}},
      {"int8", Kind::kSigned, 8, Encoding::kInt8, 2, {"i8", "s8"}},
      {"int16", Kind::kSigned, 16, Encoding::kInt16, 6, {"short", "i16", "s16"}},
      {"int32", Kind::kSigned, 32, Encoding::kInt32, 3, {"int", "i32", "s32"}},
      {"int64", Kind::kSigned, 64, Encoding::kInt64, 9, {"long", "i64", "s64"}},
      {"uint8", Kind::kUnsigned, 8, Encoding::kUint8, 4, {"u8"}},
      {"uint16", Kind::kUnsigned, 16, Encoding::kUint16, 7, {"u16"}},
      {"uint32", Kind::kUnsigned, 32, Encoding::kUint32, 8, {"u32"}},
      {"uint64", Kind::kUnsigned, 64, Encoding::kUint64, 10, {"u64"}},
      {"bool", Kind::kBool, 8, Encoding::kBool, 12, {"bool_"}},
      {"complex64", Kind::kComplex, 64, Encoding::kFloat32, 16, {"cfloat", "c64"}},
      {"complex128", Kind::kComplex, 128, Encoding::kFloat64, 17, {"cdouble", "c128"}},
      {"complex32", Kind::kComplex, 32, Encoding::kFloat16, 33, {"chalf", "c32"}},
      Tabled("float8_e4m3fn", Kind::kFloat, 8, 36, E4m3fn, {"e4m3fn", "fp8_e4m3fn", "f8_e4m3"},
             {3, -6, 0x7E}, Encoding::kE4m3fn),
      Tabled("float8_e5m2", Kind::kFloat, 8, 35, E5m2, {"e5m2", "fp8_e5m2", "f8_e5m2"},
             {2, -14, 0x7B}, Encoding::kE5m2),
      Tabled("float8_e4m3fnuz", Kind::kFloat, 8, -1, E4m3fnuz, {"e4m3fnuz", "f8_e4m3fnuz"},
             {3, -7, 0x7F}),
      Tabled("float8_e5m2fnuz", Kind::kFloat, 8, -1, E5m2fnuz, {"e5m2fnuz", "f8_e5m2fnuz"},
             {2, -15, 0x7F}),
      Tabled("float8_e8m0fnu", Kind::kFloat, 8, 37, E8m0, {"e8m0", "float8_e8m0", "f8_e8m0"},
             {0, -127, 0xFF}),
      Tabled("hifloat8", Kind::kFloat, 8, 34, Hifloat8, {"hif8"}, {3, -22, 0x7E, true}),
      Tabled("float4_e2m1fn", Kind::kFloat, 4, 40, E2m1, {"e2m1", "float4_e2m1", "fp4", "f4_e2m1"},
             {1, 0, 7}, Encoding::kE2m1),
      Tabled("int4", Kind::kSigned, 4, 29, Int4),
      Tabled("uint4", Kind::kUnsigned, 4, -1, Uint4),
      Tabled("float6_e2m3fn", Kind::kFloat, 6, 39, E2m3, {"e2m3", "float6_e2m3", "f6_e2m3"}, {3, 0, 31}),
      Tabled("float6_e3m2fn", Kind::kFloat, 6, 38, E3m2, {"e3m2", "float6_e3m2", "f6_e3m2"}, {2, -2, 31}),
      Tabled("float4_e1m2", Kind::kFloat, 4, 41, E1m2, {"e1m2"}, {2, 0, 7}),
      Tabled("int2", Kind::kSigned, 2, -1, Int2),
      Tabled("uint2", Kind::kUnsigned, 2, -1, Uint2),
  };
  // clang-format on
  return *kDtypes;
}

StatusOr<const Dtype*> FindDtype(std::string_view text) {
  // Programs send the name itself, for each tensor of each check.
  if (const auto own = std::ranges::find(AllDtypes(), text, &Dtype::name); own != AllDtypes().end())
    return &*own;
  const std::string lower = Lowercase(Trim(text));
  std::string_view name = lower;
  for (const std::string_view prefix : {"torch.", "np.", "numpy.", "jnp.", "ml_dtypes.", "acl_"}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  const std::optional<int64_t> number = ParseInteger(name);
  for (const Dtype& dtype : AllDtypes()) {
    if (dtype.name == name || std::ranges::find(dtype.aliases, name) != dtype.aliases.end() ||
        (dtype.acl >= 0 && number == dtype.acl)) {
      return &dtype;
    }
  }
  return Invalid("unknown dtype \"{}\"; the dtypes are {}", text, JoinNames(AllDtypes()));
}

const Dtype& DtypeNamed(std::string_view name) {
  const auto all = AllDtypes();
  const auto found = std::ranges::find(all, name, &Dtype::name);
  if (found == all.end()) std::abort();
  return *found;
}

const Dtype& Dtype::part() const {
  return is_complex() ? *std::ranges::find(AllDtypes(), encoding, &Dtype::encoding) : *this;
}

long double Dtype::Real(const uint8_t* element) const {
  switch (encoding) {
    case Encoding::kFloat16:
      return Float16(Load<uint16_t>(element));
    case Encoding::kBfloat16:
      return std::bit_cast<float>(uint32_t{Load<uint16_t>(element)} << 16);
    case Encoding::kFloat32:
      return Load<float>(element);
    case Encoding::kFloat64:
      return Load<double>(element);
    case Encoding::kInt8:
      return Load<int8_t>(element);
    case Encoding::kInt16:
      return Load<int16_t>(element);
    case Encoding::kInt32:
      return Load<int32_t>(element);
    case Encoding::kInt64:
      return Load<int64_t>(element);
    case Encoding::kUint8:
      return *element;
    case Encoding::kUint16:
      return Load<uint16_t>(element);
    case Encoding::kUint32:
      return Load<uint32_t>(element);
    case Encoding::kUint64:
      return Load<uint64_t>(element);
    case Encoding::kBool:
      return *element != 0 ? 1 : 0;
    default:
      break;
  }
  return table[*element];
}

long double Dtype::Imaginary(const uint8_t* element) const {
  return is_complex() ? Real(element + bytes() / 2) : 0;
}

std::string Dtype::Text(const uint8_t* element) const {
  const auto shortest = [this](long double x) -> std::string {
    if (std::isnan(x)) return "nan";
    return fits_float() ? fmt::format("{}", static_cast<float>(x))
                        : fmt::format("{}", static_cast<double>(x));
  };
  const long double real = Real(element);
  if (kind == Kind::kSigned) return std::to_string(static_cast<int64_t>(real));
  if (is_integral()) return std::to_string(static_cast<uint64_t>(real));
  if (is_float()) return shortest(real);
  const std::string imaginary = shortest(Imaginary(element));
  return fmt::format("{}{}{}j", shortest(real), imaginary[0] == '-' ? "" : "+", imaginary);
}

}  // namespace precision
