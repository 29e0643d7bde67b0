// The arithmetic on tiles, vectorised and chosen for this CPU at run time.
//
// A tile is an array of float or double. Every `count` is a multiple of 64 and at most kTileSize;
// callers pad with zeros. No pointer needs alignment. A mask has one bit per element, lowest
// first. All functions are pure and safe from any thread.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace precision::kernels {

// Three tiles of doubles fit a 32 KiB L1 cache, and float sums this short stay accurate.
inline constexpr int kTileSize = 1024;
inline constexpr int kMaskWords = kTileSize / 64;

// How the bytes of one little-endian number are laid out.
enum class Encoding {
  kFloat16,
  kBfloat16,
  kFloat32,
  kFloat64,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kBool,
  kTable,  // One byte that indexes a table of 256 floats.
};

template <typename T>
inline constexpr Encoding kOwnEncoding = sizeof(T) == 4 ? Encoding::kFloat32 : Encoding::kFloat64;

// An element may be off by atol + rtol * |golden|, or with `either` by the larger of the two.
template <typename T>
struct Bound {
  T atol = 0;
  T rtol = 0;
  bool either = false;
};

// Relative error is |d| / (|g| + epsilon) everywhere if `shifted`, else |d| / |g| where
// |g| >= min_golden.
template <typename T>
struct Relative {
  bool shifted = false;
  T epsilon = 0;
  T min_golden = 0;
};

// If any input is not finite or a sum overflows, one of the sums is not finite.
template <typename T>
struct Errors {
  T sum_abs = 0;
  T sum_squares = 0;
  T sum_rel = 0;
  T sum_balance = 0;  // Of d / max(1, |g|).
  T max_abs = 0;
  T max_rel = 0;
  T golden_squares = 0;
  int below_min_golden = 0;
  bool outside_watch = false;
};

// What the fused pass finds besides the errors: one of Errors' outside_watch and golden_squares.
enum class Extra { kWatch, kGoldenSquares };

// The fused pass. Writes each relative error to `rel` (0 where it is undefined). `watch` may be
// evaluated with a fused multiply-add, so callers leave a margin for its rounding.
template <typename T>
using MeasureFunction = Errors<T> (*)(const uint8_t* a, const uint8_t* g, int count,
                                      const Relative<T>& relative, const Bound<T>& watch, T* rel);

// Each is the maximum over the tile.
template <typename T>
struct Excess {
  T used = 0;  // Of |d| / allowed.
  T atol = 0;  // Of the atol that an element outside the bound would need.
  T rtol = 0;  // Likewise.
};

// Sums of a - a[0], g - g[0] and their products. The shift keeps a large mean from cancelling.
struct ShiftedSums {
  double a = 0;
  double g = 0;
  double aa = 0;
  double gg = 0;
  double ag = 0;
};

// Sums of f(a) - f(g) and of its square, for f(x) = x, |x| and x^2. If a is g in another order,
// each sum is near 0 however large its terms are.
struct OrderFreeSums {
  std::array<double, 3> sum = {};
  std::array<double, 3> squares = {};
};

// A binary floating-point format with subnormals.
struct FloatGrid {
  int mantissa_bits = 0;
  int min_exponent = 0;     // Of the smallest normal value.
  int64_t max_ordinal = 0;  // Steps from zero to the largest finite value.
};

template <typename T>
struct TileOps {
  // Converts numbers to T. `table` is for Encoding::kTable. Encodings that a float cannot hold
  // exactly need T = double.
  void (*decode)(Encoding encoding, const float* table, const uint8_t* in, int count, T* out);

  // The fused pass over numbers of these encodings, or null if they must be decoded first. There
  // is always one for kOwnEncoding<T>, and its results are the same to the bit.
  MeasureFunction<T> (*find_measure)(Encoding a, Encoding g, const Relative<T>& relative,
                                     Extra extra);

  // Marks the elements outside `bound`.
  Excess<T> (*mark_outside)(const T* a, const T* g, int count, const Bound<T>& bound,
                            uint64_t* mask);
  // Marks the elements with |g| < small and |d| > max_error; returns the largest |d| of any
  // element with |g| < small.
  T (*mark_small_errors)(const T* a, const T* g, int count, T small, T max_error, uint64_t* mask);
  void (*mark_magnitude_at_least)(const T* x, int count, T limit, uint64_t* mask);
  void (*mark_equal)(const T* x, const T* y, int count, uint64_t* mask);
  void (*mark_nonfinite)(const T* x, int count, uint64_t* mask);
  // Copies x with zeros at the marked elements. `out` may be `x`.
  void (*blank)(const T* x, const uint64_t* mask, int count, T* out);

  int (*count_marked)(const uint64_t* mask);  // Over all kMaskWords.
  int (*count_at_least)(const T* x, int count, T limit);
  T (*max_magnitude)(const T* x, int count);
  ShiftedSums (*shifted_sums)(const T* a, const T* g, int count);
  OrderFreeSums (*order_free_sums)(const T* a, const T* g, int count);
  // Rounds finite a and g to `grid`, which is no finer than T, and writes the signed number of
  // steps from g to a. Whatever overflows the grid is one step past its largest value.
  void (*ulp_steps)(const T* a, const T* g, int count, const FloatGrid& grid, T* steps);
};

// T is float or double.
template <typename T>
const TileOps<T>& Ops();

// For two whole tiles of integers that are `bytes` wide: how many are 0, or -1 if the tiles differ.
int CountZerosIfEqual(const uint8_t* a, const uint8_t* g, int bytes);

// Adds bit `first + i` of `mask` to counters[i], for i < count. Here any count is allowed, and
// the mask must be readable for 8 bytes past the last bit.
void AddBits(const uint64_t* mask, int64_t first, int64_t count, uint32_t* counters);

// The number of bits set in each of `groups` runs of `width` bits, from bit `first` on, added to
// counters[0..groups). The mask must be readable as for AddBits.
void AddBitCounts(const uint64_t* mask, int64_t first, int64_t width, int64_t groups,
                  int64_t* counters);

// out[row * out_stride + column] = in[column * in_stride + row], for elements of 1, 2 or 4 bytes.
// `rows` and `columns` are multiples of 16.
struct Transposition {
  int bytes;
  int64_t rows;
  int64_t columns;
  const uint8_t* in;
  int64_t in_stride;
  uint8_t* out;
  int64_t out_stride;
};
void Transpose(const Transposition& transposition);

// The instruction set in use, such as "AVX2".
std::string_view TargetName();

// For tests and benchmarks: the compiled instruction sets that this CPU can run, best first,
// and a switch to one of them. Not safe while anything is being scanned.
std::vector<std::string_view> RunnableTargets();
void UseTarget(std::string_view name);

}  // namespace precision::kernels
