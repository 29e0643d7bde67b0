#include "server/service/drift/drift.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "tests/support/matchers.h"
#include "tests/support/tensors.h"

namespace precision::test {
namespace {

constexpr int kSeries = 1000;

std::optional<Rise> Find(std::span<const double> values) { return FindRise(values, 1.5); }

Numbers Runs(std::initializer_list<std::pair<int, double>> runs) {
  Numbers values;
  for (const auto& [count, value] : runs) values.insert(values.end(), count, value);
  return values;
}

// The number of builds after which a drift is first open, or 0 if it never is.
size_t FirstAlert(std::span<const double> values, size_t from = 1) {
  for (size_t builds = from; builds <= values.size(); ++builds) {
    if (Find(values.first(builds))) return builds;
  }
  return 0;
}

TEST(SimulatedDriftTest, StepsArePlacedWithinThreeBuilds) {
  Random random(1);
  int placed = 0;
  for (int i = 0; i < kSeries; ++i) {
    const auto good = static_cast<int>(Between(random, 5, 100));
    const auto rise = Find(Perturbed(random, Runs({{good, 0.2}, {3, 0.4}}), 0.1));
    placed += rise && rise->first_bad == static_cast<size_t>(good) ? 1 : 0;
  }
  fmt::print("steps placed: {} of {}\n", placed, kSeries);
  EXPECT_GE(placed, 0.95 * kSeries);
}

TEST(SimulatedDriftTest, CreepIsFoundWithinFortyBuilds) {
  Random random(2);
  int found = 0;
  for (int i = 0; i < kSeries; ++i) {
    Numbers values(Between(random, 1, 100), 0.2);
    for (int build = 0; build < 40; ++build) values.push_back(1.02 * values.back());
    found += Find(Perturbed(random, values, 0.1)) ? 1 : 0;
  }
  fmt::print("creep open at build 40: {} of {}\n", found, kSeries);
  EXPECT_GE(found, 0.99 * kSeries);
}

TEST(SimulatedDriftTest, SteadySeriesRarelyAlertAtAnyBuild) {
  Random random(3);
  int alerts = 0;
  for (int i = 0; i < kSeries; ++i)
    alerts += FirstAlert(Perturbed(random, Numbers(200, 0.2), 0.1)) > 0 ? 1 : 0;
  fmt::print("false alerts: {} of {}\n", alerts, kSeries);
  EXPECT_LE(alerts, 0.01 * kSeries);
}

TEST(DriftTest, ASeriesWithNoVarianceStillSpeaks) {
  const Rise rise = Find(Runs({{10, 0.2}, {2, 0.6}})).value();
  EXPECT_EQ(rise.first_bad, 10);
  EXPECT_FALSE(rise.creep);
  EXPECT_NEAR(rise.after / rise.before, 3, 1e-9);
  EXPECT_EQ(Find(Runs({{10, 0}, {2, 1e-9}})).value().before, 0);
}

TEST(DriftTest, OutliersImprovementsAndSmallRisesAreNoDrift) {
  EXPECT_EQ(FirstAlert(Runs({{10, 0.2}, {1, 50}, {10, 0.2}})), 0);
  EXPECT_EQ(FirstAlert(Runs({{10, 0.2}, {1, 0}, {10, 0.2}})), 0);
  EXPECT_EQ(FirstAlert(Runs({{10, 0.2}, {30, 0.01}})), 0);
  EXPECT_EQ(FirstAlert(Runs({{10, 0.2}, {30, 0.28}})), 0);
}

TEST(DriftTest, AnEarlyOutlierIsNotTheStartOfALaterStep) {
  for (const double outlier : {1.2, 50.0}) {
    const std::vector<Step> steps =
        FindSteps(Runs({{1, 0.05}, {1, outlier}, {7, 0.06}, {5, 0.25}}), 1.5, 1e6);
    ASSERT_EQ(steps.size(), 1);
    EXPECT_EQ(steps[0].rise.first_bad, 9);
  }
}

TEST(DriftTest, StaysOpenUntilItIsFixed) {
  EXPECT_EQ(Find(Runs({{10, 0.2}, {500, 0.6}})).value().first_bad, 10);
  EXPECT_FALSE(Find(Runs({{10, 0.2}, {20, 0.6}, {2, 0.2}})));
}

TEST(DriftTest, ALoosenedToleranceHidesNoRise) {
  std::vector<Usage> usages(10, {"strict", 0.2, 1});
  usages.insert(usages.end(), 5, {"loose", 0.06, 3});
  EXPECT_EQ(Find(UnderLatestCriteria(usages)).value().first_bad, 10);
  std::fill(usages.begin() + 10, usages.end(), Usage{"stricter", 0.8, 1});
  EXPECT_FALSE(Find(UnderLatestCriteria(usages)));
}

}  // namespace
}  // namespace precision::test
