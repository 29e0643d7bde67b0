// Compiles the kernels for each instruction set.

#include "server/core/kernels/kernels.h"

// The kernels keep vectors in arrays and classes, which needs their size at compile time.
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
// The portable target too, whatever the compiler may assume, so that tests can run it anywhere.
#define HWY_COMPILE_ALL_ATTAINABLE

// foreach_target.h includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/core/kernels/kernels.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "server/core/kernels/codes-inl.h"
#include "server/core/kernels/decode-inl.h"
#include "server/core/kernels/differences-inl.h"
#include "server/core/kernels/grid-inl.h"
#include "server/core/kernels/masks-inl.h"
#include "server/core/kernels/measure-inl.h"
#include "server/core/kernels/rows-inl.h"
#include "server/core/kernels/scales-inl.h"
#include "server/core/kernels/sums-inl.h"
#include "server/core/kernels/target.h"
#include "server/core/kernels/transpose-inl.h"
#include "server/core/kernels/units-inl.h"

HWY_BEFORE_NAMESPACE();
namespace precision::kernels::HWY_NAMESPACE {

template <typename T>
constexpr TileOps<T> kOps = {
    .decode = Decode<T>,
    .find_measure = FindMeasure<T>,
    .find_measure_of_differences = MeasureFor<T, kOwnEncoding<T>, kOwnEncoding<T>, true>,
    .scaled_sums = SumScaled<T>,
    .subtract = Subtract<T>,
    .split_pairs = SplitPairs<T>,
    .modulus = Modulus<T>,
    .mark_outside = MarkOutside<T>,
    .mark_small_errors = MarkSmallErrors<T>,
    .mark_magnitude_at_least = MarkMagnitudeAtLeast<T>,
    .mark_lost = MarkLost<T>,
    .mark_equal = MarkEqual<T>,
    .mark_nonfinite = MarkNonfinite<T>,
    .blank = Blank<T>,
    .fill = Fill<T>,
    .count_marked = CountMarked,
    .count_at_least = CountAtLeast<T>,
    .max_magnitude = MaxMagnitude<T>,
    .range = RangeOf<T>,
    .shifted_sums = SumShifted<T>,
    .order_free_sums = SumOrderFree<T>,
    .ulp_steps = UlpSteps<T>,
    .whole_steps = WholeSteps<T>,
    .mark_rounded = MarkRounded<T>,
    .mark_outside_on_grid = MarkOutsideOnGrid<T>,
    .share_of_cap = ShareOfCap<T>,
    .spread = SpreadOf<T>,
    .mark_wrong_codes = MarkWrongCodes<T>,
    .place_among_codes = PlaceAmongCodes<T>,
    .rounding_sums = SumRounding<T>,
    .dequantise = Dequantise<T>,
    .repeat = Repeat<T>,
    .raise_peaks = RaisePeaks<T>,
    .row_tops = FindRowTops<T>,
    .softmax_sums = SumSoftmax<T>,
    .logit_spreads = SpreadLogits<T>,
    .row_products = SumRowProducts<T>,
    .ratio_sums = SumRatios<T>,
    .greatest = Greatest<T>,
    .orient = Orient<T>,
};

template <typename T>
constexpr UnitOps<T> kUnitOps = {
    .scale_rows = ScaleRows<T, kOwnEncoding<T>, true>,
    .find_scale_rows = FindScaleRows<T>,
    .spread_scales = SpreadScales<T>,
    .raise_floors = RaiseFloors<T>,
    .count_units = CountUnits<T>,
    .find_count_units = FindCountUnits<T>,
    .find_measure_with_units = FindMeasureWithUnits<T>,
};

constexpr Target kTarget = {HWY_TARGET,        &kOps<float>,           &kOps<double>,
                            &kUnitOps<float>,  &kUnitOps<double>,      ZerosIfEqual,
                            AddBitsToCounters, AddBitCountsToCounters, TransposeWords,
                            SubtractHalves,    MarkDifferentWords};

}  // namespace precision::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace precision::kernels {

std::vector<const Target*> CompiledTargets() {
  std::vector<const Target*> targets = {HWY_CHOOSE_AVX3(kTarget), HWY_CHOOSE_AVX2(kTarget),
                                        HWY_CHOOSE_SSE4(kTarget), HWY_CHOOSE_SSSE3(kTarget),
                                        HWY_CHOOSE_NEON(kTarget), HWY_CHOOSE_FALLBACK(kTarget)};
  std::erase(targets, nullptr);
  return targets;
}

}  // namespace precision::kernels
#endif
