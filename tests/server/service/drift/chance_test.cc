// The gate's and drift's statistics, on the errors of simulated outputs.

#include "server/service/drift/chance.h"

#include <algorithm>
#include <cmath>

#include "server/service/drift/drift.h"
#include "tests/support/matchers.h"
#include "tests/support/tensors.h"

namespace precision::test {
namespace {

struct Output {
  const char* name;
  int count;
  double tail;  // The sizes of its errors are log-normal with this deviation.
};
constexpr Output kOutputs[] = {
    {"scalar", 1, 0}, {"8 elements", 8, 0}, {"heavy-tailed", 300, 1.5}, {"ordinary", 300, 0}};

struct Builds {
  Builds(Random& random, const Output& output, int count) {
    for (int build = 0; build < count; ++build) {
      const Numbers sizes = Normal(random, output.count, 1);
      double squares = 0;
      double largest = 0;
      for (int i = 0; const double error : Normal(random, output.count)) {
        const double size = std::abs(error) * std::exp(output.tail * sizes[i++]);
        squares += size * size;
        largest = std::max(largest, size);
      }
      rmse.push_back(std::sqrt(squares / output.count));
      freedom.push_back(FreedomOf(output.count, rmse.back(), largest));
    }
  }

  // Whether the gate takes build `head`, times `factor`, for worse than the one before.
  bool Worse(size_t head, double factor = 1) const {
    return DirectionOfChange(
               std::span(rmse).first(head), rmse[head - 1], factor * rmse[head], 1.5,
               JointFreedom(Median(std::span(freedom).first(head), false), freedom[head])) > 0;
  }

  Numbers rmse;
  Numbers freedom;
};

TEST(SimulatedGateTest, CleanBuildsPassAndWorseOnesDoNot) {
  constexpr int kSeries = 250;
  constexpr int kBuilds = 41;
  Random random(1);
  for (const Output& output : kOutputs) {
    int alarms = 0;
    int drifts = 0;
    std::array<int, 2> missed = {};
    for (int series = 0; series < kSeries; ++series) {
      Builds builds(random, output, kBuilds);
      // One build was broken.
      builds.rmse[Between(random, 10, 19)] *= 1e6;
      for (size_t head = 1; head < kBuilds; ++head) {
        if (builds.rmse[head] > 1e3) continue;
        alarms += builds.Worse(head) ? 1 : 0;
        const double freedom = Median(std::span(builds.freedom).first(head + 1), false);
        drifts += FindRise(std::span(builds.rmse).first(head + 1), 1.5, freedom) ? 1 : 0;
      }
      missed[0] += builds.Worse(25, 3) ? 0 : 1;
      missed[1] += builds.Worse(25, 100) ? 0 : 1;
    }
    const int clean = kSeries * (kBuilds - 2);
    fmt::print(
        "{}: of {} clean builds, {} stopped and {} with a drift; of {}, missed {} at 3x and {} at "
        "100x\n",
        output.name, clean, alarms, drifts, kSeries, missed[0], missed[1]);
    EXPECT_LE(alarms, clean / 500) << output.name;
    EXPECT_LE(drifts, clean / 500) << output.name;
    EXPECT_LE(missed[1], output.count > 1 ? kSeries / 10 : kSeries) << output.name;
    EXPECT_TRUE(missed[0] == 0 || output.count < 100 || output.tail > 0);
  }
}

TEST(ChanceTest, ASteadyHistoryOverrulesFewElements) {
  EXPECT_EQ(DirectionOfChange(Numbers{0.1}, 0.1, 0.3, 1.5, 1), 0);
  EXPECT_EQ(DirectionOfChange(Numbers{0.1, 0.1}, 0.1, 0.3, 1.5, 1), 1);
  EXPECT_EQ(DirectionOfChange(Numbers{0.1, 0.1}, 0.1, 0.3, 1.5, 1, 0.9), 0);
  EXPECT_EQ(DirectionOfChange(Numbers{0.1}, 0.1, 1e4, 1.5, 1), 1);
}

}  // namespace
}  // namespace precision::test
