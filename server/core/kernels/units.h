// The kernels for errors in units of rounding at the local scale. Tiles are as in kernels.h.
#pragma once

#include <cstdint>

#include "server/core/kernels/kernels.h"

namespace precision::kernels {

// A row whose largest magnitudes are this many times all its others may hold a mask's fill.
inline constexpr int kDwarfs = 64;
inline constexpr int kRowsAtOnce = 32;
// No more elements share one scale.
inline constexpr int kLongestSegment = 4096;

// The size of the values in one row.
template <typename T>
struct RowScale {
  int end;  // The position after its last.
  T plain;  // The root mean square of the finite values, without a mask's fill.
  // Less than that where a few values dwarf the rest: at most 8 times their geometric mean.
  T typical;

  // Neither is less than `least`.
  void Set(T root_mean_square, T geometric_mean, T least) {
    const T most =
        8 * geometric_mean > root_mean_square / 256 ? 8 * geometric_mean : root_mean_square / 256;
    plain = root_mean_square > least ? root_mean_square : least;
    typical = most > plain ? plain : most > least ? most : least;
  }
};

// At most kRowsAtOnce rows that lie end to end, readable for 16 elements past the last.
template <typename T>
struct Rows {
  const uint8_t* bytes;
  int length;
  int count;
  T least_scale;
  bool wants_typical = true;  // If not, the typical scale may be given as the plain one.
};

// Sets the scales of ordinary rows. Returns a bit for each other row: one that may hold a fill, or
// whose squares may have overflowed or underflowed.
template <typename T>
using ScaleFunction = uint32_t (*)(const Rows<T>& rows, RowScale<T>* scales);

// The scale s of an element is the larger of |g| and its floor, which is a normal number.
template <typename T>
struct UnitsInput {
  const uint8_t* a;
  const uint8_t* g;
  const T* floor;
  FloatGrid grid;
  T atol = 0;  // Taken off each |d|.
  // If a and g are one part of complex numbers: the moduli of g and of a - g.
  const T* size = nullptr;
  const T* distance = nullptr;
};

template <typename T>
struct Units {
  T largest = 0;  // Of |d| / s.
  T squares = 0;
  T cross = 0;             // The sum of (a - round(g)) * g / s^2,
  T cross_squares = 0;     // and that of its terms' squares.
  T weight = 0;            // The sum of (g / s)^2.
  T largest_of_zeros = 0;  // What `largest` would be if a were 0.
};

// Writes each |d| / s to `errors`.
template <typename T>
using UnitsFunction = Units<T> (*)(const UnitsInput<T>& input, int count, T* errors);

// The fused pass of kernels.h, with no watch, and a UnitsFunction in one loop. Both give the same
// results to the bit as they do apart.
template <typename T>
using MeasureWithUnits = Errors<T> (*)(const UnitsInput<T>& input, int count,
                                       const Relative<T>& relative, T* rel, Units<T>& units,
                                       T* errors);

// What is known of the scales of a tile.
template <typename T>
struct SpreadRows {
  T least;      // Of those that were written.
  bool differ;  // Whether the plain and the typical one differ in any row.
};

template <typename T>
struct UnitOps {
  // For rows of T, of which it leaves out what is not finite.
  ScaleFunction<T> scale_rows;
  // The same for another encoding, or null. A row that is not all finite is not ordinary to it.
  ScaleFunction<T> (*find_scale_rows)(Encoding encoding);
  // Writes one of the scales for `count` positions from `first`, which lies in the first row. `out`
  // is writable for 16 more.
  SpreadRows<T> (*spread_scales)(const RowScale<T>* rows, T RowScale<T>::*scale, int first,
                                 int count, T* out);
  // Writes the largest of each floor, `least`, and its noise times `factor`, as far as T reaches.
  void (*raise_floors)(const T* floors, const float* noise, int count, T factor, T least, T* out);
  // For tiles of T.
  UnitsFunction<T> count_units;
  // The same to the bit for real numbers of other encodings, with no atol and a grid that is not
  // tapered; or null. `on_grid` says that the golden needs no rounding.
  UnitsFunction<T> (*find_count_units)(Encoding a, Encoding g, bool on_grid);
  // Null for the same numbers, and for a relative error that is shifted or has small values.
  MeasureWithUnits<T> (*find_measure_with_units)(Encoding a, Encoding g, bool on_grid,
                                                 const Relative<T>& relative);
};

// T is float or double.
template <typename T>
const UnitOps<T>& OpsForUnits();

}  // namespace precision::kernels
