// The table of element types.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "server/core/base/status.h"
#include "server/core/kernels/kernels.h"

namespace precision {

// Rows live as long as the program, so dtypes are compared by address. In memory every element
// takes whole bytes and is little-endian; readers unpack the narrower types.
struct Dtype {
  enum class Kind { kFloat, kComplex, kSigned, kUnsigned, kBool };

  std::string_view name;
  Kind kind;
  int bits;
  kernels::Encoding encoding;  // Of each part, for a complex type.
  int acl;                     // Ascend's aclDataType number, or -1.
  std::vector<std::string_view> aliases = {};
  kernels::FloatGrid grid = {};   // For real floats.
  std::vector<float> table = {};  // For 8-bit floats and anything narrower: each byte's value.

  int bytes() const { return (bits + 7) / 8; }
  bool is_float() const { return kind == Kind::kFloat; }
  bool is_complex() const { return kind == Kind::kComplex; }
  // Integers and bool.
  bool is_integral() const { return !is_float() && !is_complex(); }
  // Whether float32 holds every value (every part, for a complex type) exactly.
  bool fits_float() const { return is_integral() ? bits <= 16 : bits <= (is_complex() ? 64 : 32); }

  // The type of each part of a complex type; any other type itself.
  const Dtype& part() const;
  // The least normal number of a float or of its parts; 1 for an integer.
  double least_normal() const { return std::ldexp(1.0, part().grid.min_exponent); }

  // Exact, as long double has at least 64 mantissa bits on x86-64 and AArch64.
  long double Real(const uint8_t* element) const;
  // 0 unless the type is complex.
  long double Imaginary(const uint8_t* element) const;
  // The shortest text that reads back as the same value.
  std::string Text(const uint8_t* element) const;
};

std::span<const Dtype> AllDtypes();

// By name, alias or ACL number, in any case and with or without a prefix such as "torch.". The
// error lists the valid names.
StatusOr<const Dtype*> FindDtype(std::string_view text);

// For names that the program itself spells; aborts on a typing mistake.
const Dtype& DtypeNamed(std::string_view name);

}  // namespace precision
