// Compiles the kernels for each instruction set.

#include "server/kernels/kernels.h"

// The kernels keep vectors in arrays and classes, which needs their size at compile time.
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
// The portable target too, whatever the compiler may assume, so that tests can run it anywhere.
#define HWY_COMPILE_ALL_ATTAINABLE

// foreach_target.h includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/kernels/kernels.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "server/kernels/decode-inl.h"
#include "server/kernels/masks-inl.h"
#include "server/kernels/measure-inl.h"
#include "server/kernels/sums-inl.h"
#include "server/kernels/target.h"
#include "server/kernels/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace precision::kernels::HWY_NAMESPACE {

template <typename T>
constexpr TileOps<T> kOps = {
    .decode = Decode<T>,
    .find_measure = FindMeasure<T>,
    .mark_outside = MarkOutside<T>,
    .mark_small_errors = MarkSmallErrors<T>,
    .mark_magnitude_at_least = MarkMagnitudeAtLeast<T>,
    .mark_equal = MarkEqual<T>,
    .mark_nonfinite = MarkNonfinite<T>,
    .blank = Blank<T>,
    .count_marked = CountMarked,
    .count_at_least = CountAtLeast<T>,
    .max_magnitude = MaxMagnitude<T>,
    .shifted_sums = SumShifted<T>,
    .order_free_sums = SumOrderFree<T>,
    .ulp_steps = UlpSteps<T>,
};

constexpr Target kTarget = {HWY_TARGET,        &kOps<float>,           &kOps<double>, ZerosIfEqual,
                            AddBitsToCounters, AddBitCountsToCounters, TransposeWords};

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
