#include "server/service/drift/chance.h"

#include <absl/container/inlined_vector.h>

namespace precision {
namespace {

// The gate tests hundreds of outputs on every change, so a rise must be this unlikely to count.
constexpr double kGateDeviations = 4;
// However few the elements are, chance never excuses a rise of over 10,000 times. This is its log.
constexpr double kMostByChance = 9.2;
constexpr size_t kRecentBuilds = 20;
constexpr size_t kUsualBuilds = 10;

// The logarithm of the square root of a quantile of Fisher's F, by Paulson's approximation.
double FisherRise(double above, double below, double z) {
  const double first = 2 / (9 * above);
  const double second = 2 / (9 * below);
  const double a = 1 - second;
  const double b = 1 - first;
  const double lead = a * a - z * z * second;
  if (lead <= 0) return kMostByChance;
  const double root = (a * b + std::sqrt(a * a * b * b - lead * (b * b - z * z * first))) / lead;
  return std::min(1.5 * std::log(root), kMostByChance);
}

}  // namespace

double LogOf(double value) { return value > 0 ? std::log(std::min(value, 1e300)) : kLogOfZero; }

std::vector<double> LogsOf(std::span<const double> values) {
  std::vector<double> logs(values.size());
  std::ranges::transform(values, logs.begin(), LogOf);
  return logs;
}

double Median(std::span<const double> values, bool upper) {
  absl::InlinedVector<double, 64> sorted(values.begin(), values.end());
  auto* const middle = sorted.begin() + (std::ssize(sorted) - (upper ? 0 : 1)) / 2;
  std::nth_element(sorted.begin(), middle, sorted.end());
  return *middle;
}

double Spread(std::span<const double> logs, bool upper) {
  std::vector<double> jumps(logs.size() - 1);
  for (size_t i = 1; i < logs.size(); ++i) jumps[i - 1] = std::abs(logs[i] - logs[i - 1]);
  return Median(jumps, upper) / (0.6745 * std::sqrt(2.0));
}

double FreedomOf(double count, double rmse, double largest) {
  const double share = rmse / largest;
  return std::isnan(share) ? std::max(count, 1.0) : std::max(count * share * share, 1.0);
}

double RiseByChance(std::span<const double> logs, double freedom, size_t builds, double z) {
  // The median of some builds is as certain as the mean of 0.6 times as many.
  const double behind = std::max(0.6 * static_cast<double>(builds), 1.0);
  const double expected = FisherRise(freedom, freedom * behind, z);
  if (logs.size() < 2) return expected;
  // Student's t, for a spread that was measured on so few jumps.
  const double jumps = std::max(0.45 * static_cast<double>(logs.size() - 1), 1.0);
  const double at_most = std::sqrt(jumps * std::expm1(z * z / jumps)) * Spread(logs, true);
  // One or two jumps may well be real changes, so it takes three to show a jumpy figure.
  const double at_least = logs.size() < 4 ? 0 : kGateDeviations * Spread(logs);
  return std::max(std::min(expected, at_most), std::min(at_least, kMostByChance));
}

int DirectionOfChange(std::span<const double> recent, double base, double head, double min_ratio,
                      double freedom, double head_roundings) {
  const std::vector<double> logs = LogsOf(Last(recent, kRecentBuilds));
  const auto threshold = [&](size_t builds) {
    return std::max(std::log(min_ratio) - 1e-9,
                    RiseByChance(logs, freedom, builds, kGateDeviations));
  };
  double rise = threshold(1);
  double low = LogOf(base);
  double high = low;
  // One build is one draw, so the usual level counts too, unless the base has really left it.
  if (logs.size() >= 3) {
    const double usual = Median(Last(logs, kUsualBuilds), true);
    if (std::abs(usual - low) < 2 * rise || (base == 0 && rise > 1)) {
      low = std::min(low, usual);
      high = std::max(high, usual);
      rise = threshold(std::min(logs.size(), kUsualBuilds));
    }
  }
  // A base that was nearer than rounding allows was lucky.
  const double risen = std::min(LogOf(head) - high, std::log(4 * head_roundings));
  return risen >= rise && head_roundings > 1 ? 1 : low - LogOf(head) >= rise ? -1 : 0;
}

}  // namespace precision
