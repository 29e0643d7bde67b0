// Timing two things in turn, and the table of their ratios.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <vector>

namespace precision::test {

inline double Seconds(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

inline double Quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values[static_cast<size_t>(share * static_cast<double>(values.size()))];
}

// Prints the medians of two measurements, taken in turn after one of each to warm up.
inline void Compare(std::string_view name, std::string_view unit, std::string_view target,
                    int rounds, const std::function<double()>& ours,
                    const std::function<double()>& reference) {
  std::vector<double> our_values;
  std::vector<double> reference_values;
  for (int round = -1; round < rounds; ++round) {
    const double our_value = ours();
    const double reference_value = reference();
    if (round < 0) continue;
    our_values.push_back(our_value);
    reference_values.push_back(reference_value);
  }
  const double our_median = Quantile(our_values, 0.5);
  const double reference_median = Quantile(reference_values, 0.5);
  fmt::print("{:<58} {:8.1f} against {:8.1f} {:<7} {:5.2f}x  ({})\n", name, our_median,
             reference_median, unit, our_median / reference_median, target);
  std::fflush(stdout);
}

// The rows for files that are read by path, and for calls that carry their bytes.
void BenchFiles();
void BenchCalls();
// `url` is that of an empty PostgreSQL database, or empty for SQLite.
void BenchHistory(const std::string& url);

}  // namespace precision::test
