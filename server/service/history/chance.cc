#include "server/service/history/chance.h"

#include <algorithm>

#include "server/core/standards/rules.h"

namespace precision {
namespace {

// A gate holds hundreds of outputs to this, on every change.
constexpr double kGateDeviations = 4;
// No number of elements explains more: a factor of 10,000.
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
  // A median is as sure as a mean of 0.6 times as many.
  const double behind = std::max(0.6 * static_cast<double>(builds), 1.0);
  const double expected = FisherRise(freedom, freedom * behind, z);
  if (logs.size() < 2) return expected;
  // Student's t, for a spread that was measured on so few jumps.
  const double jumps = std::max(0.45 * static_cast<double>(logs.size() - 1), 1.0);
  const double at_most = std::sqrt(jumps * std::expm1(z * z / jumps)) * Spread(logs, true);
  // One jump, or two, may well be real changes.
  const double at_least = logs.size() < 4 ? 0 : kGateDeviations * Spread(logs);
  return std::max(std::min(expected, at_most), std::min(at_least, kMostByChance));
}

double RoundingsOf(const v1::PrecisionResult& result) {
  // Fewer than this may all be nearly a whole step off.
  constexpr int64_t kMany = 64;
  const v1::ErrorStats& errors = result.actual();
  if (errors.has_max_abs_error() && errors.max_abs_error() == 0) return 0;
  const std::string& judged = result.criteria().judge_as();
  const Dtype* const dtype = FindDtype(judged.empty() ? result.dtype() : judged).value_or(nullptr);
  const double golden = std::abs(std::strtod(errors.worst_abs().golden().c_str(), nullptr));
  if (dtype == nullptr || !dtype->is_float() || !(golden > 0) || !errors.has_mean_rel_error())
    return INFINITY;
  // Rounding to nearest has a mean of 0.36 units, and truncation twice that.
  const double mean = errors.mean_rel_error() / (result.element_count() < kMany ? 2 : 0.5);
  return std::max(errors.max_abs_error() / golden / 2, mean) / UnitOf(*dtype);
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
