// Chooses the kernels for this CPU. Highway's own dispatch is in its shared library, which spends
// 6 ms calibrating a timer whenever a program starts, so only its headers are used.

#include <hwy/targets.h>

#include <algorithm>
#include <string_view>
#include <vector>

#include "server/core/kernels/kernels.h"
#include "server/core/kernels/target.h"

#if HWY_ARCH_X86
#include <cpuid.h>
#endif

namespace precision::kernels {
namespace {

bool CpuRuns([[maybe_unused]] int64_t id) {
#if HWY_ARCH_X86
  // Asked once, as a virtual machine traps each CPUID.
  static const unsigned kFeatures = [] {
    unsigned features = 0;
    unsigned unused = 0;
    __get_cpuid(1, &unused, &unused, &features, &unused);
    return features;
  }();
  const auto has = [](unsigned bits) { return (kFeatures & bits) == bits; };
  // The builtins also ask whether the operating system saves the wide registers.
  __builtin_cpu_init();
  const bool sse4 = has(bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_PCLMUL | bit_AES);
  const bool avx2 = sse4 && has(bit_FMA | bit_F16C) && __builtin_cpu_supports("avx2") &&
                    __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
  if (id == HWY_SSSE3) return has(bit_SSSE3);
  if (id == HWY_SSE4) return sse4;
  if (id == HWY_AVX2) return avx2;
  if (id == HWY_AVX3) {
    return avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  }
#endif
  return true;
}

std::vector<const Target*> Runnable() {
  std::vector<const Target*> targets = CompiledTargets();
  std::erase_if(targets, [](const Target* target) { return !CpuRuns(target->id); });
  return targets;
}

const Target*& Chosen() {
  static const Target* chosen = Runnable().front();
  return chosen;
}

std::string_view NameOf(const Target* target) {
  return target->id == HWY_AVX3 ? "AVX-512" : hwy::TargetName(target->id);
}

}  // namespace

template <>
const TileOps<float>& Ops<float>() {
  return *Chosen()->floats;
}

template <>
const TileOps<double>& Ops<double>() {
  return *Chosen()->doubles;
}

template <>
const UnitOps<float>& OpsForUnits<float>() {
  return *Chosen()->float_units;
}

template <>
const UnitOps<double>& OpsForUnits<double>() {
  return *Chosen()->double_units;
}

int CountZerosIfEqual(const uint8_t* a, const uint8_t* g, int bytes) {
  return Chosen()->count_zeros_if_equal(a, g, bytes);
}

void AddBits(const uint64_t* mask, int64_t first, int64_t count, uint32_t* counters) {
  Chosen()->add_bits(mask, first, count, counters);
}

void AddBitCounts(const uint64_t* mask, int64_t first, int64_t width, int64_t groups,
                  int64_t* counters) {
  Chosen()->add_bit_counts(mask, first, width, groups, counters);
}

void Transpose(const Transposition& transposition) { Chosen()->transpose(transposition); }

void SubtractIntegers(const WideIntegers& a, const WideIntegers& g, int count, double* out) {
  Chosen()->subtract_integers(a, g, count, out);
}

void MarkDifferent(const uint8_t* a, const uint8_t* g, int count, int bits, uint64_t* mask) {
  Chosen()->mark_different(a, g, count, bits, mask);
}

std::string_view TargetName() { return NameOf(Chosen()); }

std::vector<std::string_view> RunnableTargets() {
  std::vector<std::string_view> names;
  std::ranges::transform(Runnable(), std::back_inserter(names), NameOf);
  return names;
}

void UseTarget(std::string_view name) {
  for (const Target* const target : Runnable()) {
    if (NameOf(target) == name) Chosen() = target;
  }
}

}  // namespace precision::kernels
