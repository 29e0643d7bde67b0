// How far the error of a kernel that has not changed may move. docs/history.md has the method.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

namespace precision {

// Of 0, a value so far below any error that leaving it is a rise.
inline constexpr double kLogOfZero = -800;
double LogOf(double value);
std::vector<double> LogsOf(std::span<const double> values);

inline std::span<const double> Last(std::span<const double> values, size_t count) {
  return values.last(std::min(count, values.size()));
}

// Of two middle values, the upper or the lower.
double Median(std::span<const double> values, bool upper);

// The standard deviation of the noise in some logarithms. It comes from the differences of
// neighbours, which steps, creep and a few broken builds hardly move.
double Spread(std::span<const double> logs, bool upper = false);

// About how many elements decide an RMSE: all of them if their errors are alike, and one if one
// dwarfs the rest.
double FreedomOf(double count, double rmse, double largest);

// A heavy tail may not have shown in the base. But a fault in one element must not excuse itself.
inline double JointFreedom(double usual, double head) { return std::clamp(head, usual / 4, usual); }

// The logarithm of the rise over the median of `builds` builds that is `z` standard deviations
// unlikely. It goes by `freedom`, unless the earlier `logs` show that the figure is steadier or
// jumpier than that.
double RiseByChance(std::span<const double> logs, double freedom, size_t builds, double z);

// Whether `head` is above `base` (1) or below it (-1) by `min_ratio`, and by more than chance. Else
// 0. `recent` are the builds up to the base's.
int DirectionOfChange(std::span<const double> recent, double base, double head, double min_ratio,
                      double freedom = INFINITY, double head_roundings = INFINITY);

}  // namespace precision
