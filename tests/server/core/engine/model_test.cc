// The engine against a model too simple to be wrong.

#include <hwy/targets.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/core/base/float_environment.h"
#include "server/core/engine/scan_plan.h"
#include "server/core/tensor/dtype.h"
#include "tests/server/core/kernels/each_target.h"
#include "tests/support/matchers.h"
#include "tests/support/tensors.h"

#ifdef __x86_64__
#include <xmmintrin.h>

#include "server/core/engine/grid.h"
#endif

namespace precision::test {
namespace {

using Wide = long double;

class ModelTest : public EachTarget {};
PRECISION_ON_EACH_TARGET(ModelTest);

struct Model {
  Model(const Numbers& actual, const Numbers& golden, Wide atol, Wide rtol) {
    for (size_t i = 0; i < actual.size(); ++i) {
      if (!std::isfinite(actual[i]) || !std::isfinite(golden[i])) {
        ++nonfinite;
        nonfinite_mismatches += actual[i] == golden[i] ? 0 : 1;
        continue;
      }
      const Wide d = Wide{actual[i]} - golden[i];
      const Wide size = std::abs(golden[i]);
      const Wide used = std::abs(d) / (atol + rtol * size);
      ++count;
      // Rounding to float32 may move an element that sits on the limit.
      surely_outside += used > 1 + 1e-6 ? 1 : 0;
      maybe_outside += used > 1 - 1e-6 ? 1 : 0;
      max_used = std::max(max_used, used);
      max_abs = std::max(max_abs, std::abs(d));
      sum_abs += std::abs(d);
      sum_squares += d * d;
      sum_balance += d / std::max<Wide>(1, size);
      if (size == 0) continue;
      ++rel_count;
      max_rel = std::max(max_rel, std::abs(d) / size);
      sum_rel += std::abs(d) / size;
    }
  }

  int64_t count = 0, rel_count = 0, nonfinite = 0, nonfinite_mismatches = 0;
  int64_t surely_outside = 0, maybe_outside = 0;
  Wide max_used = 0, max_abs = 0, max_rel = 0;
  Wide sum_abs = 0, sum_squares = 0, sum_rel = 0, sum_balance = 0;
};

auto Near(Wide expected) {
  return testing::DoubleNear(static_cast<double>(expected), static_cast<double>(1e-5 * expected));
}

void ExpectAsModelled(const v1::Tensor& actual, const v1::Tensor& golden, double atol,
                      double rtol) {
  const Numbers a = Decode(actual.dtype(), actual.data());
  const Numbers g = Decode(golden.dtype(), golden.data());
  const Model model(a, g, atol, rtol);
  const v1::PrecisionResult result =
      ResultOf(fmt::format("allclose atol={} rtol={}", atol, rtol), {actual, golden});
  EXPECT_EQ(result.nonfinite_count(), model.nonfinite);
  EXPECT_EQ(result.nonfinite_mismatch_count(), model.nonfinite_mismatches);
  EXPECT_GE(result.mismatch_count(), model.nonfinite_mismatches + model.surely_outside);
  EXPECT_LE(result.mismatch_count(), model.nonfinite_mismatches + model.maybe_outside);
  EXPECT_EQ(result.verdict(), result.mismatch_count() == 0 ? v1::VERDICT_PASS : v1::VERDICT_FAIL);
  const v1::ErrorStats& stats = result.actual();
  ASSERT_EQ(stats.has_rmse(), model.count > 0);
  ASSERT_EQ(stats.has_max_rel_error(), model.rel_count > 0);
  if (model.rel_count == 0) return;
  EXPECT_THAT(result.tolerance_used(), Near(model.max_used));
  EXPECT_THAT(stats.max_abs_error(), Near(model.max_abs));
  EXPECT_THAT(stats.mean_abs_error(), Near(model.sum_abs / model.count));
  EXPECT_THAT(stats.rmse(), Near(std::sqrt(model.sum_squares / model.count)));
  EXPECT_THAT(stats.max_rel_error(), Near(model.max_rel));
  EXPECT_THAT(stats.mean_rel_error(), Near(model.sum_rel / model.rel_count));
  EXPECT_LE(std::abs(stats.error_balance() - model.sum_balance / model.count),
            1e-5 * model.sum_abs / model.count);
  const int64_t i = stats.worst_abs().index();
  const int64_t j = stats.worst_rel().index();
  EXPECT_THAT(std::abs(a.at(i) - g[i]), Near(model.max_abs));
  EXPECT_THAT(std::abs((a.at(j) - g[j]) / g[j]), Near(model.max_rel));
}

Numbers Sprinkled(Random& random, Numbers values, const Numbers& specials) {
  for (int64_t left = Between(random, 0, 3); left > 0; --left) {
    values[random() % values.size()] = specials[random() % specials.size()];
  }
  return values;
}

TEST_P(ModelTest, AnyMixOfDtypes) {
  constexpr std::array kDtypes = {"float16", "bfloat16", "float32", "float64",    "int8",
                                  "int16",   "int32",    "int64",   "float8_e5m2"};
  Random random(1);
  for (int round = 0; round < 162; ++round) {
    const std::array<std::string_view, 2> dtypes = {kDtypes[round % 9], kDtypes[round / 9 % 9]};
    const int64_t count = Between(random, 1, round % 20 == 0 ? 3 * kBlockSize : 5000);
    SCOPED_TRACE(fmt::format("round {}: {} {}, {} elements", round, dtypes[0], dtypes[1], count));
    const Numbers truth = Normal(random, count, 10);
    std::array<v1::Tensor, 2> tensors;
    for (const int side : {0, 1}) {
      const Numbers specials = DtypeNamed(dtypes[side]).is_float()
                                   ? Numbers{0, NAN, INFINITY, -INFINITY, 1e-7}
                                   : Numbers{0, 100};
      tensors[side] =
          Inline(dtypes[side],
                 Sprinkled(random, Perturbed(random, truth, round < 81 ? 1e-3 : 0), specials));
    }
    ExpectAsModelled(tensors[0], tensors[1], std::exp2(-Between(random, 0, 12)),
                     std::exp2(-Between(random, 0, 12)));
  }
}

TEST_P(ModelTest, NothingOverflowsOrUnderflows) {
  Random random(2);
  for (const auto& [dtype, scale] : {std::pair("float32", 0x1p124),
                                     {"bfloat16", 0x1p100},
                                     {"float32", 0x1p-80},
                                     {"float32", 0x1p-138},
                                     {"float64", 0x1p1000},
                                     {"float64", 0x1p-1000}}) {
    SCOPED_TRACE(scale);
    ExpectAsModelled(Inline(dtype, Normal(random, 3000, scale)),
                     Inline(dtype, Normal(random, 3000, scale)), scale, 0);
  }
}

TEST_P(ModelTest, OneWrongElementFailsWhereverItIs) {
  Random random(3);
  const Numbers golden = Normal(random, 2100, 20);
  for (const char* const dtype : {"float16", "int8"}) {
    const v1::Tensor good = Inline(dtype, golden);
    for (size_t i = 0; i < golden.size(); i += i % 1024 < 20 || i % 1024 > 1000 ? 1 : 13) {
      v1::Tensor bad = good;
      (*bad.mutable_data())[(i + 1) * DtypeNamed(dtype).bytes() - 1] ^= 0x20;
      const v1::PrecisionResult result = ResultOf("", {bad, good});
      ASSERT_EQ(result.mismatch_count(), 1) << i;
      ASSERT_THAT(result.diagnosis().bounding_box().begin(), ElementsAre(i));
    }
  }
}

TEST_P(ModelTest, TheLimitPassesAndTheNextFloatFails) {
  Random random(4);
  for (int round = 0; round < 300; ++round) {
    const auto rtol = static_cast<float>(std::exp2(Normal(random, 1)[0] + 4));
    const float atol = rtol / 3;
    const auto golden = static_cast<float>(std::abs(Normal(random, 1)[0]));
    const float allowed = atol + rtol * golden;
    for (const float actual : {golden + allowed, std::nextafter(golden + allowed, INFINITY)}) {
      // The first tile is far out, so that the second is held against the whole bound.
      Numbers a(2048, golden);
      a[0] = 1e9;
      a[1500] = actual;
      const auto result =
          ResultOf(fmt::format("allclose atol={} rtol={}", double{atol}, double{rtol}),
                   {Inline("float32", a), Inline("float32", Numbers(2048, golden))});
      ASSERT_EQ(result.mismatch_count(), actual - golden > allowed ? 2 : 1);
    }
  }
}

TEST(EngineTest, WideIntegersSubtractExactly) {
  const auto tensor = [](int64_t last) {
    std::vector<int64_t> values(3000, 5);
    values[2000] = last;
    return Raw("int64",
               std::string(reinterpret_cast<const char*>(values.data()), 8 * values.size()));
  };
  EXPECT_EQ(ResultOf("", {tensor(INT64_MAX), tensor(INT64_MAX)}).verdict(), v1::VERDICT_PASS);
  EXPECT_EQ(ResultOf("", {tensor(INT64_MAX), tensor(INT64_MAX - 1)}).actual().max_abs_error(), 1);
  EXPECT_EQ(ResultOf("", {tensor(INT64_MAX), tensor(INT64_MIN)}).actual().max_abs_error(), 0x1p64);
}

TEST(EngineTest, AHostsFlushToZeroHidesNothing) {
  const std::vector tensors = {Inline("float32", {1e-42}), Inline("float32", {2e-42})};
  const DefaultFloatEnvironment restored_afterwards;
#ifdef __x86_64__
  _mm_setcsr(_mm_getcsr() | 0x8040);
#else
  __builtin_aarch64_set_fpcr(__builtin_aarch64_get_fpcr() | 1 << 24);
#endif
  EXPECT_THAT(Broken(ResultOf("allclose atol=0 rtol=0", tensors)), ElementsAre("mismatches"));
}

TEST(EngineTest, ChoosesTheTargetThatHighwayWould) {
  const int64_t supported =
      hwy::SupportedTargets() & (HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | HWY_SSSE3 | HWY_NEON);
  const int64_t best = supported & -supported;
  EXPECT_EQ(kernels::TargetName(), best == HWY_AVX3 ? "AVX-512" : hwy::TargetName(best));
}

}  // namespace
}  // namespace precision::test
