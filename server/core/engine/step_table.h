// Rounding::Step by a look-up, for the floats whose values are no plain grid.

#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <map>
#include <vector>

#include "server/core/tensor/rounding.h"

namespace precision {

// A number's place among the values of an 8-bit float depends only on its exponent, its first four
// mantissa bits, and whether any later one is set.
class StepTable {
 public:
  static bool Serves(const Dtype& dtype) {
    return dtype.is_float() && (dtype.grid.tapered || dtype.grid.mantissa_bits == 0);
  }

  // For a dtype that it Serves. Safe from any thread.
  static const StepTable& Of(const Dtype& dtype) {
    static const auto* const kTables = [] {
      auto* const tables = new std::map<const Dtype*, StepTable>;
      for (const Dtype& served : AllDtypes()) {
        if (Serves(served)) tables->emplace(&served, StepTable(served));
      }
      return tables;
    }();
    return kTables->at(&dtype);
  }

  int Step(double x) const {
    const auto bits = std::bit_cast<int64_t>(std::abs(x));
    const int64_t key = (bits >> kDropped) + ((bits - 1) >> kDropped) + 1;
    const int step = steps_[std::clamp(key, kFirst, kLast) - kFirst];
    return x < 0 ? -step : step;
  }

 private:
  static constexpr int kDropped = 48;
  static constexpr int64_t kFirst = int64_t{1023 - 130} * 32;
  static constexpr int64_t kLast = int64_t{1023 + 130} * 32;

  explicit StepTable(const Dtype& dtype) {
    const Rounding rounding(dtype);
    for (int64_t key = kFirst; key <= kLast; ++key) {
      steps_.push_back(
          static_cast<int16_t>(rounding.Step(std::bit_cast<double>(key << (kDropped - 1)))));
    }
  }

  std::vector<int16_t> steps_;
};

}  // namespace precision
