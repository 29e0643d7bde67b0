// The fused pass on one tile in the L1 cache, for each instruction set and common pair of dtypes.

#include <benchmark/benchmark.h>

#include <array>
#include <limits>
#include <string>
#include <string_view>
#include <utility>

#include "server/core/kernels/kernels.h"
#include "server/core/tensor/dtype.h"
#include "tests/support/tensors.h"

namespace precision::test {
namespace {

using kernels::kTileSize;

template <typename T>
void Measure(benchmark::State& state, std::string_view target, const char* actual,
             const char* golden) {
  kernels::UseTarget(target);
  Random random(1);
  const Numbers values = Normal(random, kTileSize, 10);
  const std::string a = Encode(actual, Perturbed(random, values, 1e-3));
  const std::string g = Encode(golden, values);
  const kernels::Relative<T> relative{.min_golden = std::numeric_limits<T>::denorm_min()};
  const auto measure = kernels::Ops<T>().find_measure(
      DtypeNamed(actual).encoding, DtypeNamed(golden).encoding, relative, kernels::Extra::kWatch);
  alignas(64) std::array<T, kTileSize> rel;
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(measure(reinterpret_cast<const uint8_t*>(a.data()),
                                     reinterpret_cast<const uint8_t*>(g.data()), kTileSize,
                                     relative, {1, 1}, rel.data()));
  }
  state.SetItemsProcessed(state.iterations() * kTileSize);
}

void Register(std::string_view target, const char* actual, const char* golden) {
  benchmark::RegisterBenchmark(fmt::format("{}/{}/{}", target, actual, golden).c_str(),
                               DtypeNamed(golden).fits_float() ? Measure<float> : Measure<double>,
                               target, actual, golden)
      ->MinTime(0.1);
}

}  // namespace
}  // namespace precision::test

int main(int argc, char** argv) {
  for (const std::string_view target : precision::kernels::RunnableTargets()) {
    for (const auto& [actual, golden] : {std::pair("float16", "float16"),
                                         {"float16", "float32"},
                                         {"bfloat16", "float32"},
                                         {"float32", "float64"},
                                         {"int8", "int8"}}) {
      precision::test::Register(target, actual, golden);
    }
  }
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
