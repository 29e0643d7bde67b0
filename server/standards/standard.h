// What a standard is, and the table of them. A new standard is one file and one row.
#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "server/engine/distribution.h"
#include "server/standards/parameters.h"
#include "server/standards/rules.h"

namespace precision {

// What a standard knows before any element is read.
struct Setup {
  const Dtype& dtype;        // The one that selects thresholds.
  std::string_view op_type;  // A name from OpTypeNames(), or empty.
  Parameters& parameters;

  // The row of `table` whose `dtype` is ours, or null.
  template <typename Table>
  const auto* Row(const Table& table) const {
    const auto row = std::ranges::find_if(table, [&](auto& r) { return r.dtype == dtype.name; });
    return row == std::end(table) ? nullptr : &*row;
  }
};

// A standard with its parameters applied.
struct Plan {
  enum class Shapes { kEqual, kCropped, kAny };

  ScanPlan scan;  // Comes with its dtypes filled in.
  Shapes shapes = Shapes::kEqual;
  bool same_dtype = false;
  double default_mismatch_ratio = -1;  // Negative for no default budget.
  // Pure functions from statistics to rules. A plan has one of the two.
  std::function<void(const ScanPlan&, const Stats&, Rules&)> judge;
  std::function<void(const DistributionStats&, Rules&)> judge_distribution;
  // Whether zeros that meet the element rule meet the other rules too. Empty means yes.
  std::function<bool(const ZeroProbe&, int64_t count)> zeros_meet_other_rules;
};

struct Standard {
  std::string_view name;
  std::string_view description;
  std::vector<Parameter> parameters;
  Status (*plan)(const Setup& setup, Plan& plan);
};

std::span<const Standard> AllStandards();

// In the order of their numbers.
std::vector<std::string> OpTypeNames();

// The rows of the table.
Standard RelativeStandard();
Standard OpTypeStandard();
Standard DoubleBenchmarkStandard();
Standard AllcloseStandard();
Standard DtypeToleranceStandard();
Standard TorchStandard();
Standard ExactStandard();
Standard UlpStandard();
Standard SimilarityStandard();
Standard BaselineRatioStandard();
Standard MixedToleranceStandard();

// Parameters that the planner applies for any standard that lists them.
inline constexpr Parameter kLegacy = {
    "legacy", "0", "Make the guards advisory, which gives the original script's verdict.", true};
inline constexpr Parameter kSameDtype = {"same_dtype", "0",
                                         "Require one dtype for actual and golden.", true};
inline constexpr Parameter kEqualNan = {"equal_nan", "0", "Let NaN match NaN.", true};
inline constexpr Parameter kMaxMismatches = {"max_mismatches", "",
                                             "How many finite mismatches may pass."};
inline constexpr Parameter kMaxMismatchRatio = {
    "max_mismatch_ratio", "",
    "The same as a share of the elements. Given both, the smaller holds."};

// `parameter` with another default. The planner reads the default of a switch from this text.
constexpr Parameter WithDefault(Parameter parameter, std::string_view text) {
  parameter.default_text = text;
  return parameter;
}

// The judge of a standard that has only `nonfinite` and `mismatches`.
void JudgeElements(const ScanPlan& plan, const Stats& stats, Rules& rules);

// Reads atol, rtol and either into the plan's element rule.
void PlanAllclose(const Setup& setup, double rtol, double atol, Plan& plan);
std::vector<Parameter> AllcloseParameters(std::string_view rtol, std::string_view atol,
                                          std::initializer_list<Parameter> others);

// The rtol and atol of dtype_tolerance.
double DefaultTolerance(const Dtype& dtype);

}  // namespace precision
