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
  // The commonest of those, which are quicker to work out than to look up.
  kE4m3fn,
  kE5m2,
  kE2m1,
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
  // Whether Errors is to tell of the elements below min_golden, which may be off by so much.
  bool small_values = false;
  T max_small_error = 0;
  // Spares the division. Errors then has only the squares, max_abs, far_off and outside_watch, and
  // its sum_balance is 0 or NaN.
  bool lean = false;
};

// If any input is not finite, neither is sum_balance. Any sum may overflow.
template <typename T>
struct Errors {
  T sum_abs = 0;
  T sum_squares = 0;
  T sum_rel = 0;
  T sum_balance = 0;  // Of d / max(1, |g|).
  T max_abs = 0;
  T max_rel = 0;
  T max_small = 0;  // Of |d|, where |g| < min_golden.
  T golden_squares = 0;
  int below_min_golden = 0;
  int small_errors = 0;  // Those of them that are off by more than max_small_error.
  int far_off = 0;       // If lean: no fewer than are off by over a quarter of their golden.
  bool outside_watch = false;
};

// Whether the fused pass sets Errors' outside_watch. This, and not the Bound, says `either`.
enum class Extra { kWatch, kWatchEither, kNone };

// The fused pass. Writes each relative error to `rel` (0 where it is undefined). `watch` is not
// rounded as mark_outside rounds it, so callers leave a margin.
template <typename T>
using MeasureFunction = Errors<T> (*)(const uint8_t* a, const uint8_t* g, int count,
                                      const Relative<T>& relative, const Bound<T>& watch, T* rel);

// Sums of |d|, d^2 and g^2 for values that were first multiplied by a power of two.
template <typename T>
struct ScaledSums {
  T abs = 0;
  T squares = 0;
  T golden_squares = 0;
};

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
  // As in hifloat8, a bit is lost beyond 2^4 and 2^-3, another beyond 2^8 and 2^-7, and a third
  // beyond 2^16 and 2^-15.
  bool tapered = false;
};

// An element may be off by `absolute`, or by `steps` of the grid at its rounded golden.
template <typename T>
struct Cap {
  T absolute;
  T steps;
  T largest;  // Of the grid.
  FloatGrid grid;
};

// Of some values, each multiplied by a scale for `squares`. The extremes include 0.
template <typename T>
struct Spread {
  int count = 0;
  T squares = 0;
  T least = 0;
  T greatest = 0;
  T geometric_mean = 0;  // Of the magnitudes that are not 0, to within 7%.

  T reach() const { return -least > greatest ? -least : greatest; }
};

// Of values as multiples of the first. The sums are of those, less 1.
template <typename T>
struct Range {
  T least = 0;
  T greatest = 0;
  T sum = 0;
  T squares = 0;
};

// An error of this share of the scale, or more, leaves no good bit.
inline constexpr double kNoGoodBits = 0.5;

// The values that a quantised element can take, and how far from its golden it may aim.
struct Codes {
  FloatGrid grid;  // Unless they are whole numbers.
  bool whole = false;
  float least = 0;
  float greatest = 0;
  float saturated = 0;  // A kernel may stop at this, short of `least`.
  float slack = 0;
  float atol = 0;
  float least_scale = 0;    // What a scale of 0 may have underflowed from.
  bool stochastic = false;  // Whether either neighbouring code will do.
};

template <typename T>
struct CodesInput {
  const T* a;  // Dequantised.
  const T* g;
  const float* scale;
  const float* zero_point;  // May be null.
};

// Sums over the elements that aim between the ends of the codes, in steps from code to code.
struct RoundingSums {
  double upwards = 0;   // Of the code less its aim.
  double outwards = 0;  // The same, counted away from the code for 0.
  double squares = 0;
  double expected_squares = 0;  // What stochastic rounding would make of those.
  double sizes = 0;             // Of |g / scale|.
};

// Of the positions of a row where both tensors are finite.
template <typename T>
struct RowTops {
  int count = 0;
  T a = 0;
  T g = 0;
};

// With x = a - its top and y = g - its top, over the same positions.
struct SoftmaxSums {
  double a = 0;    // Of exp(x).
  double g = 0;    // Of exp(y).
  double gap = 0;  // Of exp(y) * (y - x).
  double own = 0;  // Of exp(y) * y.
  int top = 0;     // The first position where x is 0.
};

// With x and y as for SoftmaxSums, but no lower than -1000, where either is above that.
struct LogitSpreads {
  int count = 0;
  double error = 0;   // The sum of the squared deviations of x - y from its mean.
  double golden = 0;  // The same for y.
};

struct RowProducts {
  double aa = 0;
  double gg = 0;
  double ag = 0;
};

// Of the logarithms d of some ratios. The first two hold only if no |d| is over kMaxLogRatio.
struct RatioSums {
  double excess = 0;   // The sum of exp(|d|) - 1.
  double k3 = 0;       // The sum of exp(d) - 1 - d.
  double largest = 0;  // Of |d|.
};
inline constexpr double kMaxLogRatio = 60;

template <typename T>
struct TileOps {
  // Converts numbers to T. `table` is for Encoding::kTable. Encodings that a float cannot hold
  // exactly need T = double.
  void (*decode)(Encoding encoding, const float* table, const uint8_t* in, int count, T* out);

  // The fused pass over numbers of these encodings, or null if they must be decoded first. There
  // is always one for kOwnEncoding<T>, and its results are the same to the bit.
  MeasureFunction<T> (*find_measure)(Encoding a, Encoding g, const Relative<T>& relative,
                                     Extra extra);

  // The same for a first tile that holds d, and not a.
  MeasureFunction<T> (*find_measure_of_differences)(const Relative<T>& relative, Extra extra);
  // For a tile whose squares would overflow or underflow in the fused pass.
  ScaledSums<T> (*scaled_sums)(const T* d, const T* g, int count, T d_scale, T g_scale);

  // `out` may be an input.
  void (*subtract)(const T* a, const T* g, int count, T* out);
  void (*split_pairs)(const T* pairs, int count, T* first, T* second);
  void (*modulus)(const T* real, const T* imaginary, int count, T* out);

  // Marks the elements outside `bound`.
  Excess<T> (*mark_outside)(const T* d, const T* g, int count, const Bound<T>& bound,
                            uint64_t* mask);
  // Marks the elements with |g| < small and |d| > max_error.
  void (*mark_small_errors)(const T* d, const T* g, int count, T small, T max_error,
                            uint64_t* mask);
  void (*mark_magnitude_at_least)(const T* x, int count, T limit, uint64_t* mask);
  // Marks the elements with |g| >= least and |d| >= |g| / 2, and returns their largest |g|.
  T (*mark_lost)(const T* d, const T* g, int count, T least, uint64_t* mask);
  void (*mark_equal)(const T* x, const T* y, int count, uint64_t* mask);
  void (*mark_nonfinite)(const T* x, int count, uint64_t* mask);
  // Copies x with `fill` at the marked elements. `out` may be `x`.
  void (*blank)(const T* x, const uint64_t* mask, int count, T fill, T* out);

  void (*fill)(T value, int count, T* out);   // Any count is allowed.
  int (*count_marked)(const uint64_t* mask);  // Over all kMaskWords.
  int (*count_at_least)(const T* x, int count, T limit);
  T (*max_magnitude)(const T* x, int count);
  Range<T> (*range)(const T* x, int count);  // x[0] is a normal number.
  // Of the values times their scales.
  ShiftedSums (*shifted_sums)(const T* a, const T* g, int count, double a_scale, double g_scale);
  OrderFreeSums (*order_free_sums)(const T* a, const T* g, int count);
  // Rounds finite a and g to `grid`, which is no finer than T, and writes the signed number of
  // steps from g to a. Whatever overflows the grid is one step past its largest value.
  void (*ulp_steps)(const T* a, const T* g, int count, const FloatGrid& grid, T* steps);
  // Writes a - g, each first rounded to the nearest integer.
  void (*whole_steps)(const T* a, const T* g, int count, T* steps);
  // Marks the elements where a is g rounded to `grid`.
  void (*mark_rounded)(const T* a, const T* g, int count, const FloatGrid& grid, uint64_t* mask);
  // mark_outside with atol, d and each step of atol + rtol * |g| rounded to `grid`.
  void (*mark_outside_on_grid)(const T* d, const T* g, int count, const Bound<T>& bound,
                               const FloatGrid& grid, uint64_t* mask);
  // Writes each |d| over its cap, and returns the largest.
  T (*share_of_cap)(const T* d, const T* g, int count, const Cap<T>& cap, T* shares);

  // Of the values strictly between two others. Any count is allowed, and x must be readable up to
  // the next multiple of 16.
  Spread<T> (*spread)(const T* x, int count, T above, T below, T scale);
  // Marks the elements that nothing near their golden rounds to, and writes each |g / scale|.
  void (*mark_wrong_codes)(const CodesInput<T>& input, const Codes& codes, int count,
                           uint64_t* mask, float* sizes);
  // Writes how far each g / scale + zero point lies above the least code, and below the greatest.
  void (*place_among_codes)(const CodesInput<T>& input, const Codes& codes, int count, float* above,
                            float* below);
  RoundingSums (*rounding_sums)(const CodesInput<T>& input, const Codes& codes, int count);

  // From here on any count is allowed, and inputs must be readable for 16 elements past it.

  // Multiplies each of `scaled` by its code, less its zero point unless those are null. Here
  // nothing past the count is touched.
  void (*dequantise)(const T* codes, const T* zero_points, int count, T* scaled);
  // Writes each of `count` values `width` times. Nothing past them is touched.
  void (*repeat)(const T* values, int width, int count, T* out);
  // Raises each of `count` peaks to the largest of its `width` values, none of them negative.
  void (*raise_peaks)(const T* x, int width, int count, T* peaks);
  // The greatest values, or the greatest magnitudes.
  RowTops<T> (*row_tops)(const T* a, const T* g, int count, bool magnitudes);
  SoftmaxSums (*softmax_sums)(const T* a, const T* g, int count, const RowTops<T>& tops);
  LogitSpreads (*logit_spreads)(const T* a, const T* g, int count, const RowTops<T>& tops);
  // Of the finite pairs, each value times its tensor's scale.
  RowProducts (*row_products)(const T* a, const T* g, int count, T a_scale, T g_scale);
  // Of at most a tile. Adds each |d|, or 1 if that is less, to `columns`, unless they are null.
  // They must be writable as far as inputs are readable.
  RatioSums (*ratio_sums)(const T* d, int count, T* columns);
  // Of values that are not NaN; -infinity of none.
  T (*greatest)(const T* x, int count);
  // Turns NaN into infinity, and then multiplies by `sign`. Returns whether there was a NaN. Here
  // `count` is a multiple of 64.
  bool (*orient)(T* x, int count, T sign);
};

// T is float or double.
template <typename T>
const TileOps<T>& Ops();

// For two whole tiles of integers that are `bytes` wide: how many are 0, or -1 if the tiles differ.
int CountZerosIfEqual(const uint8_t* a, const uint8_t* g, int bytes);

// The difference of 64-bit integers, rounded once.
struct WideIntegers {
  const uint8_t* bytes;
  bool is_signed;
};
void SubtractIntegers(const WideIntegers& a, const WideIntegers& g, int count, double* out);

// Marks the elements that differ in their `bits`, which are 16, 32, 64, or the low ones of a byte.
void MarkDifferent(const uint8_t* a, const uint8_t* g, int count, int bits, uint64_t* mask);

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
