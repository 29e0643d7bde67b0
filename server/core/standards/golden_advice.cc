#include "server/core/standards/golden_advice.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "server/core/base/numbers.h"
#include "server/core/standards/rules.h"

namespace precision {
namespace {

// What is left when sums of ordinary numbers cancel in float32.
constexpr double kDust = 0x1p-18;
// A golden is taken for typed once its digits are this unlikely to end there by chance.
constexpr double kByChance = 1.0 / 64;
constexpr size_t kEnoughValues = 256;

std::vector<double> SomeGoldenValues(const ScanPlan& plan, const Stats& stats) {
  const Dtype& part = plan.dtypes[kGolden]->part();
  std::vector<double> values;
  for (const auto* const tiles : {&stats.failing_tiles, &stats.clean_tiles}) {
    for (const TileSample& tile : *tiles) {
      const auto* const bytes = reinterpret_cast<const uint8_t*>(tile.golden.data());
      for (size_t at = 0; at < tile.golden.size() && values.size() < kEnoughValues;
           at += part.bytes()) {
        const auto value = static_cast<double>(part.Real(bytes + at));
        if (std::isfinite(value) && value != 0) values.push_back(value);
      }
    }
  }
  return values;
}

// Whether they are multiples of `step`, as nearly as a dtype with this `unit` can hold those.
bool AreMultiples(const std::vector<double>& values, double step, double unit) {
  double chance = 1;
  bool needs_digits = false;
  for (const double value : values) {
    const double slack = 2 * unit * std::abs(value);
    if (std::abs(std::remainder(value, step)) > slack) return false;
    chance *= std::min(2 * slack / step, 1.0);
    // A half or a quarter is exact, and says nothing of how the others were made.
    needs_digits = needs_digits || std::abs(std::remainder(value, 0.25)) > slack;
  }
  return needs_digits && chance < kByChance;
}

std::string AdviseOnDecimals(const ScanPlan& plan, const Stats& stats, double largest_error) {
  // A golden that was typed as float32 may have been widened since.
  const double unit = std::max(UnitOf(*plan.dtypes[kGolden]), 0x1p-24);
  const std::vector<double> values = SomeGoldenValues(plan, stats);
  for (int decimals = 2; decimals <= 8; ++decimals) {
    const double step = std::pow(10.0, -decimals);
    if (largest_error > step) break;
    if (!AreMultiples(values, step, unit)) continue;
    return fmt::format(
        "the golden has only {}, and the output agrees with all but the last. Compute the "
        "golden in float64, or set atol={}",
        Counted(decimals, "decimal"), Brief(largest_error < 0.55 * step ? step / 2 : step));
  }
  return "";
}

// Such a row's scale is the least normal number.
bool WorstRowIsZero(const ScanPlan& plan, const UnitSums& sums, double unit) {
  const auto real = [&](int operand) {
    return plan.dtypes[operand]->part().Real(sums.worst.bytes[operand].data());
  };
  return real(kGolden) == 0 &&
         std::abs(real(kActual)) < 2 * Wide{sums.worst.error} * unit * plan.judged->least_normal();
}

}  // namespace

std::string AdviseOnGolden(const ScanPlan& plan, const Stats& stats, const UnitSums& sums,
                           double unit) {
  const double error = stats.candidates[0].worst_abs.error;
  const double size = Summary(stats.candidates[0]).golden_rms.value_or(0);
  const bool no_good_bits = sums.worst.error * unit >= kernels::kNoGoodBits;
  if (sums.weight == 0) {
    return fmt::format(
        "the golden is 0, which gives no scale, and the output reaches {}. If that is negligible, "
        "set atol",
        Brief(error));
  }
  if (plan.dtypes[kGolden]->part().is_float()) {
    if (std::string advice = AdviseOnDecimals(plan, stats, error); !advice.empty()) return advice;
  }
  if (no_good_bits && size < kDust && error < 16 * kDust) {
    return fmt::format(
        "the output is off by up to {1}, and the golden is only {0} in size. If such values "
        "matter, the output is wrong. If the golden is 0 but for rounding, it gives no scale: set "
        "atol",
        Brief(size), Brief(error));
  }
  if (no_good_bits && error < 16 * LeastError(*plan.judged) * size &&
      WorstRowIsZero(plan, sums, unit)) {
    return fmt::format(
        "the golden is 0 in the whole row of the worst element, which gives no scale there. No "
        "error is over {}; if that is negligible, set atol",
        Brief(error));
  }
  if (sums.count > 1 || plan.candidates() > 1 || !plan.side_inputs.empty()) return "";
  return fmt::format(
      "the output is off by {}, and one element has no neighbours to give it a scale. If it is a "
      "sum whose terms cancel, it keeps their rounding error: give that as noise or atol, or give "
      "a baseline",
      Brief(error));
}

}  // namespace precision
