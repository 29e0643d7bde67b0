#include "server/kernels/kernels.h"

// The kernels keep vectors in arrays and classes, which needs their size at compile time.
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)

// foreach_target.h includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/kernels/kernels.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "server/kernels/decode-inl.h"
#include "server/kernels/masks-inl.h"
#include "server/kernels/measure-inl.h"

HWY_BEFORE_NAMESPACE();
namespace precision::kernels::HWY_NAMESPACE {

template <typename T>
constexpr TileOps<T> kOps = {
    .decode = Decode<T>,
    .measure = Measure<T>,
    .mark_outside = MarkOutside<T>,
    .mark_small_errors = MarkSmallErrors<T>,
    .mark_magnitude_at_least = MarkMagnitudeAtLeast<T>,
    .mark_equal = MarkEqual<T>,
    .mark_nonfinite = MarkNonfinite<T>,
    .blank = Blank<T>,
    .count_marked = CountMarked,
    .count_at_least = CountAtLeast<T>,
    .max_magnitude = MaxMagnitude<T>,
    .sum_squares = SumSquares<T>,
    .shifted_sums = SumShifted<T>,
    .order_free_sums = SumOrderFree<T>,
    .ulp_steps = UlpSteps<T>,
};

const TileOps<float>* FloatOps() { return &kOps<float>; }
const TileOps<double>* DoubleOps() { return &kOps<double>; }
int64_t Target() { return HWY_TARGET; }

}  // namespace precision::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace precision::kernels {

HWY_EXPORT(FloatOps);
HWY_EXPORT(DoubleOps);
HWY_EXPORT(Target);
HWY_EXPORT(AddBitsToCounters);
HWY_EXPORT(AddBitCountsToCounters);

template <>
const TileOps<float>& Ops<float>() {
  return *HWY_DYNAMIC_DISPATCH(FloatOps)();
}

template <>
const TileOps<double>& Ops<double>() {
  return *HWY_DYNAMIC_DISPATCH(DoubleOps)();
}

void AddBits(const uint64_t* mask, int64_t first, int64_t count, uint32_t* counters) {
  HWY_DYNAMIC_DISPATCH(AddBitsToCounters)(mask, first, count, counters);
}

void AddBitCounts(const uint64_t* mask, int64_t first, int64_t width, int64_t groups,
                  int64_t* counters) {
  HWY_DYNAMIC_DISPATCH(AddBitCountsToCounters)(mask, first, width, groups, counters);
}

std::string TargetName() { return hwy::TargetName(HWY_DYNAMIC_DISPATCH(Target)()); }

std::vector<int64_t> RunnableTargets() { return hwy::SupportedAndGeneratedTargets(); }

void UseTarget(int64_t target) { hwy::SetSupportedTargetsForTest(target); }

}  // namespace precision::kernels
#endif
