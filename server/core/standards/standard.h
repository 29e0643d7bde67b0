// What a standard is, and the table of them. A new standard is one file and one row.
#pragma once

#include <algorithm>
#include <bitset>
#include <cmath>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "server/core/engine/distribution.h"
#include "server/core/engine/selection.h"
#include "server/core/standards/parameters.h"
#include "server/core/standards/rules.h"

namespace precision {

struct Operand {
  const Dtype* dtype = nullptr;  // Null for a baseline that is not there.
  Dims shape;
  bool raw = false;  // Whether the dtype is only the caller's word.
  std::optional<Quantisation> quantisation = {};
  const Dtype* summed = nullptr;  // That of its parts, if it is their sum in a wider one.

  // The dtype that its maker knows it by.
  const Dtype* nominal() const { return summed != nullptr ? summed : dtype; }
};

// Which of the inputs an output has.
using InputSet = std::bitset<kInputs>;

// What a standard knows before any element is read.
struct Setup {
  const Dtype& dtype;        // The one that selects thresholds.
  std::string_view op_type;  // A name from OpTypeNames(), or empty.
  Parameters& parameters;
  const Dims& shape;  // The actual's.
  InputSet inputs;
};

// How far an output may be off and surely pass, for the warning that a constant would.
struct Leeway {
  kernels::Bound<double> elements;
  double rmse = INFINITY;  // As a share of the golden's root mean square.
  // Or its RMSE may be this many times the baseline's.
  double over_baseline = 0;
};

// A standard with its parameters applied.
struct Plan {
  enum class Shapes { kEqual, kCropped, kAny, kSameRows };

  // Pure functions from what a scan measured to rules. Which of them a plan has selects the scan.
  using ElementJudge = std::function<void(const ScanPlan&, const Stats&, Rules&)>;
  using DistributionJudge = std::function<void(const DistributionStats&, Rules&)>;
  struct SelectionJudge {
    SelectionPlan plan;
    std::function<void(const SelectionPlan&, const SelectionStats&, Rules&)> judge;
  };

  ScanPlan scan;  // Comes with its dtypes filled in.
  std::variant<ElementJudge, DistributionJudge, SelectionJudge> judge;
  // If it is set, it fills in the standard's own fields of a result that has its findings.
  void (*annotate)(v1::PrecisionResult&) = nullptr;
  Shapes shapes = Shapes::kEqual;
  bool same_dtype = false;
  bool evidence_fails = false;  // See Rules::Evidence.
  bool diagnosed = true;  // False if what differs element by element says nothing of the fault.
  // Whether what ScanPlan::lean leaves out could neither fail an output nor warn of it, and has no
  // part in tolerance_used.
  bool may_be_lean = false;

  // For the warnings of blind_spots.h. Unset, the leeway is that of the element rule, if any.
  std::optional<Leeway> leeway;
  bool watches_small_values = true;
  // Whether zeros that meet the element rule meet the other rules too. Empty means yes.
  std::function<bool(const ZeroProbe&, int64_t count)> zeros_meet_other_rules;
};

// A number of a standard's own that is followed over time. It is what one of its rules observed.
struct Figure {
  std::string_view rule;  // Its name too. The metric is called STANDARD_RULE.
  std::string_view description;
  bool is_ratio = false;  // Whether a perfect output has 1, and not 0.

  std::optional<double> In(const v1::PrecisionResult& result) const;
};

struct Standard {
  std::string_view name;
  std::string_view description;
  std::vector<Parameter> parameters;
  Status (*plan)(const Setup& setup, Plan& plan);
  bool uses_baseline = false;             // Whether a baseline can change its verdict.
  std::vector<v1::Role> own_inputs = {};  // Those that the other standards refuse.
  std::vector<Figure> figures = {};       // The history and the metrics keep these.
  // If it ranks the elements itself, the heading of its list, which stands in for the worst errors.
  std::string_view worst_elements = {};

  bool Takes(std::string_view parameter) const {
    return std::ranges::count(parameters, parameter, &Parameter::name) > 0;
  }
};

std::span<const Standard> AllStandards();

// One that declares nothing, if no standard has the name.
const Standard& StandardNamed(std::string_view name);

// The default for a standard or a parameter that this release does not know.
Effect EffectOf(std::string_view standard, std::string_view parameter);

// In the order of their numbers.
std::vector<std::string> OpTypeNames();

// It judges each output as far as it can alone; layer_chain.h does the rest.
inline constexpr std::string_view kLayers = "layers";
// Its switch, with which that is all.
inline constexpr std::string_view kIsolated = "isolated";

// Parameters that the planner applies for any standard that lists them.
inline const Parameter kLegacy = {
    "legacy", {0}, "Make the guards advisory, which gives the original script's verdict.", true};
inline const Parameter kSameDtype = {
    "same_dtype", {0}, "Require one dtype for actual and golden.", true, kFloor};
inline const Parameter kEqualNan = {"equal_nan", {0}, "Let NaN match NaN.", true};
inline const Parameter kMaxMismatches = {
    "max_mismatches", {}, "How many finite mismatches may pass.", false, kAllowance};
inline const Parameter kMaxMismatchRatio = {
    "max_mismatch_ratio",
    {},
    "The same as a share of the elements. Given both, the smaller holds.",
    false,
    kAllowance};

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
    true,
    {.lower_loosens = true, .later_guard = true}};
inline const Parameter kAcceptRounded = {
    "accept_rounded",
    {1, {}, "0 if a tolerance is given"},
    "Let an 8- or 4-bit float equal its golden rounded to that dtype.",
    true,
    {.later_guard = true}};
// Reads accept_rounded. `stated` says whether the caller gave a tolerance.
void PlanRounded(const Setup& setup, bool stated, Plan& plan);

inline const Parameter kEvidence = {
    "evidence",
    {1, {}, "0 if a tolerance is given"},
    "Fail an output that is within the limits, yet plainly wrong, as when small values are lost.",
    true,
    {.lower_loosens = true, .later_guard = true}};
// Reads evidence, if the standard takes it. Its default is 0 if the caller gave one of the
// `tolerances`, or set signal=0.
void PlanEvidence(const Setup& setup, std::initializer_list<std::string_view> tolerances,
                  Plan& plan);

// Reads the parameters below into the plan's element rule, and judges by that and by `signal`.
void PlanAllclose(const Setup& setup, Plan& plan);
std::vector<Parameter> AllcloseParameters(Default rtol, Default atol,
                                          std::initializer_list<Parameter> others);

// The rtol and atol of dtype_tolerance.
const Default& DtypeTolerance();
// The tolerance per dtype in CANN's own standards.
Default CannTolerance();

}  // namespace precision
