// The standards with a baseline, and each rule for NaN and infinity, against plain models.

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <vector>

#include "tests/server/core/kernels/each_target.h"
#include "tests/support/matchers.h"
#include "tests/support/tensors.h"

namespace precision::test {
namespace {

class BaselineModelTest : public EachTarget {
 protected:
  // Small values, zeros, and NaNs and infinities that the three tensors may or may not share.
  void Draw(int round) {
    Numbers truth = Normal(random_, Between(random_, 1, round % 10 == 0 ? 150'000 : 4000),
                           std::exp2(Between(random_, -12, 6)));
    const std::array<double, 4> specials = {0, NAN, INFINITY, -INFINITY};
    std::array<Numbers, 3> values = {Perturbed(random_, truth, 2e-3), truth,
                                     Perturbed(random_, truth, 1e-3)};
    for (int64_t left = Between(random_, 0, 40); left > 0; --left) {
      const size_t at = random_() % truth.size();
      for (Numbers& side : values)
        side[at] = random_() % 3 == 0 ? side[at] : specials[random_() % 4];
    }
    const char* const dtype = std::array{"float16", "bfloat16", "float32"}[round % 3];
    tensors_ = {Inline(dtype, values[0]), Inline("float32", values[1]), Inline(dtype, values[2])};
    a_ = Decode(dtype, tensors_[0].data());
    g_ = Decode("float32", tensors_[1].data());
    b_ = Decode(dtype, tensors_[2].data());
  }

  int64_t Count(const std::function<bool(double, double, double)>& holds) const {
    int64_t count = 0;
    for (size_t i = 0; i < a_.size(); ++i) count += holds(a_[i], g_[i], b_[i]) ? 1 : 0;
    return count;
  }

  struct Errors {
    double max_abs = 0, squares = 0, count = 0, max_rel = 0, sum_rel = 0, rel_count = 0;

    void Add(double x, double g, double divisor) {
      max_abs = std::max(max_abs, std::abs(x - g));
      squares += (x - g) * (x - g);
      ++count;
      if (divisor == 0) return;
      max_rel = std::max(max_rel, std::abs(x - g) / divisor);
      sum_rel += std::abs(x - g) / divisor;
      ++rel_count;
    }

    void ExpectIn(const v1::ErrorStats& stats) const {
      const auto near = [](double x) { return testing::DoubleNear(x, 1e-5 * x); };
      EXPECT_THAT(stats.max_abs_error(), near(max_abs));
      EXPECT_THAT(stats.rmse(), near(std::sqrt(squares / std::max(count, 1.0))));
      EXPECT_THAT(stats.max_rel_error(), near(max_rel));
      EXPECT_THAT(stats.mean_rel_error(), near(sum_rel / std::max(rel_count, 1.0)));
    }
  };

  static bool Same(double x, double y) { return x == y || (std::isnan(x) && std::isnan(y)); }

  Random random_{1};
  std::vector<v1::Tensor> tensors_;
  Numbers a_, g_, b_;
};
PRECISION_ON_EACH_TARGET(BaselineModelTest);

TEST_P(BaselineModelTest, DoubleBenchmarkLeavesOutWhatIsNotFiniteInAny) {
  for (int round = 0; round < 30; ++round) {
    Draw(round);
    const v1::PrecisionResult result = ResultOf("double_benchmark small_value_thd=2^-10", tensors_);
    std::array<Errors, 2> errors;
    for (size_t i = 0; i < a_.size(); ++i) {
      if (!std::isfinite(a_[i] + g_[i] + b_[i])) continue;
      const double divisor = std::abs(g_[i]) < 0x1p-10 ? 0 : std::abs(g_[i]);
      errors[0].Add(a_[i], g_[i], divisor);
      errors[1].Add(b_[i], g_[i], divisor);
    }
    errors[0].ExpectIn(result.actual());
    errors[1].ExpectIn(result.baseline());
    EXPECT_EQ(result.actual().small_value_count(), errors[0].count - errors[0].rel_count);
    EXPECT_EQ(result.nonfinite_mismatch_count(), Count([](double a, double g, double b) {
                return (std::isnan(a) != std::isnan(g) && std::isnan(a) != std::isnan(b)) ||
                       ((std::isinf(a) || std::isinf(g) || std::isinf(b)) && a != g && a != b);
              }));
  }
}

TEST_P(BaselineModelTest, OpTypeTakesThemForZero) {
  const auto zeroed = [](double x) { return std::isfinite(x) ? x : 0; };
  for (int round = 0; round < 30; ++round) {
    Draw(round);
    const v1::PrecisionResult result = ResultOf("op_type", tensors_);
    std::array<Errors, 2> errors;
    for (size_t i = 0; i < a_.size(); ++i) {
      errors[0].Add(zeroed(a_[i]), zeroed(g_[i]), std::abs(zeroed(g_[i])) + 1e-7);
      errors[1].Add(zeroed(b_[i]), zeroed(g_[i]), std::abs(zeroed(g_[i])) + 1e-7);
    }
    errors[0].ExpectIn(result.actual());
    errors[1].ExpectIn(result.baseline());
    EXPECT_EQ(result.nonfinite_mismatch_count(), Count([](double a, double g, double b) {
                return !std::isfinite(a + g) && !Same(a, g) && !Same(a, b);
              }));
  }
}

TEST_P(BaselineModelTest, BaselineRatioLeavesThemOutOfEachSideApart) {
  for (int round = 0; round < 30; ++round) {
    Draw(round);
    const v1::PrecisionResult result = ResultOf("baseline_ratio equal_nan=1", tensors_);
    std::array<Errors, 2> errors;
    for (size_t i = 0; i < a_.size(); ++i) {
      if (std::isfinite(a_[i] + g_[i])) errors[0].Add(a_[i], g_[i], std::abs(g_[i]));
      if (std::isfinite(b_[i] + g_[i])) errors[1].Add(b_[i], g_[i], std::abs(g_[i]));
    }
    errors[0].ExpectIn(result.actual());
    errors[1].ExpectIn(result.baseline());
    EXPECT_EQ(result.nan_mismatch_count(),
              Count([](double a, double g, double) { return std::isnan(a) != std::isnan(g); }));
    EXPECT_EQ(result.infinity_mismatch_count(), Count([](double a, double g, double) {
                return (std::isinf(a) || std::isinf(g)) && (a < g || a > g);
              }));
  }
}

TEST_P(BaselineModelTest, ExactJudgesThemByTheirBits) {
  for (int round = 2; round < 30; round += 3) {
    Draw(round);
    const v1::PrecisionResult result = ResultOf("exact", {tensors_[0], tensors_[1]});
    EXPECT_EQ(result.mismatch_count(),
              Count([](double a, double g, double) { return !Same(a, g); }));
    EXPECT_EQ(result.nonfinite_mismatch_count(), Count([](double a, double g, double) {
                return !std::isfinite(a + g) && !Same(a, g);
              }));
  }
}

}  // namespace
}  // namespace precision::test
