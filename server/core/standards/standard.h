// What a standard is, and the table of them. A new standard is one file and one row.
#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/core/engine/distribution.h"
#include "server/core/engine/selection.h"
#include "server/core/standards/parameters.h"
#include "server/core/standards/rules.h"

namespace precision {

// What a standard knows before any element is read.
struct Setup {
  const Dtype& dtype;        // The one that selects thresholds.
  std::string_view op_type;  // A name from OpTypeNames(), or empty.
  Parameters& parameters;
};

// A standard with its parameters applied.
struct Plan {
  enum class Shapes { kEqual, kCropped, kAny, kSameRows };

  ScanPlan scan;  // Comes with its dtypes filled in.
  Shapes shapes = Shapes::kEqual;
  bool same_dtype = false;
  bool diagnosed = true;  // False if what differs element by element says nothing of the fault.
  SelectionPlan selection;
  // Pure functions from statistics to rules. A plan has one of the three.
  std::function<void(const SelectionPlan&, const SelectionStats&, const Dims& rows, Rules&)>
      judge_selection;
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
  bool uses_baseline = false;  // Whether a baseline can change its verdict.

  bool Takes(std::string_view parameter) const {
    return std::ranges::count(parameters, parameter, &Parameter::name) > 0;
  }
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
Standard RoundoffStandard();
Standard MeanMaxRelativeStandard();
Standard QuantizedStandard();
Standard TopkStandard();
Standard LogitsStandard();
Standard LayersStandard();

// It judges each output as far as it can alone; check/layer_chain.h does the rest.
inline constexpr std::string_view kLayers = "layers";
// The error below which `layers` takes no reference: what rounding to a float dtype explains.
double LeastLayerError(const Dtype& dtype);

// Parameters that the planner applies for any standard that lists them.
inline const Parameter kLegacy = {
    "legacy", {0}, "Make the guards advisory, which gives the original script's verdict.", true};
inline const Parameter kSameDtype = {
    "same_dtype", {0}, "Require one dtype for actual and golden.", true};
inline const Parameter kEqualNan = {"equal_nan", {0}, "Let NaN match NaN.", true};
inline const Parameter kMaxMismatches = {
    "max_mismatches", {}, "How many finite mismatches may pass."};
inline const Parameter kMaxMismatchRatio = {
    "max_mismatch_ratio",
    {},
    "The same as a share of the elements. Given both, the smaller holds."};

inline Parameter WithDefault(Parameter parameter, Default preset) {
  parameter.preset = std::move(preset);
  return parameter;
}

// The judge of a standard that has only `nonfinite` and `mismatches`.
void JudgeElements(const ScanPlan& plan, const Stats& stats, Rules& rules);

// Parameters that hold only while the tolerance is the standard's own.
inline const Parameter kSignal = {
    "signal",
    {1, {}, "0 if atol is given"},
    "Fail an output whose RMSE is half the golden's root mean square or more.",
    true};
inline const Parameter kAcceptRounded = {
    "accept_rounded",
    {1, {}, "0 if a tolerance is given"},
    "Let an 8- or 4-bit float equal its golden rounded to that dtype.",
    true};
// Reads accept_rounded. `stated` says whether the caller gave a tolerance.
void PlanRounded(const Setup& setup, bool stated, Plan& plan);

// Asks for a score of each row, which needs real numbers.
Status PlanRows(RowScore score, Plan& plan);
// Reads the parameters below into the plan's element rule, and judges by that and by `signal`.
void PlanAllclose(const Setup& setup, Plan& plan);
std::vector<Parameter> AllcloseParameters(Default rtol, Default atol,
                                          std::initializer_list<Parameter> others);

// The rtol and atol of dtype_tolerance.
const Default& DtypeTolerance();
// The tolerance per dtype in CANN's own standards.
Default CannTolerance();

}  // namespace precision
