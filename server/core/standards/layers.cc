// One output of a whole model, as far as it can be judged without those before it.

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>
#include <vector>

#include "server/core/base/numbers.h"
#include "server/core/base/wording.h"
#include "server/core/engine/lost_rows.h"
#include "server/core/engine/meter.h"
#include "server/core/engine/unit_meter.h"
#include "server/core/standards/standard.h"

namespace precision {
namespace {

// For the diagnosis, an element is wrong if it is off by this many of LeastError at the scale of
// its row.
constexpr double kWrongUnits = 24;
// A row whose error is below this share of the tensor's root mean square may be all rounding.
constexpr double kNegligible = 1.0 / 256;

struct Limits {
  double max_error;
  double over_baseline;
  // With isolated=1, in units of LeastError.
  Number rms_units = {};
  Number row_units = {};
};

// The rows whose RMSE may be `least` or more.
LostRows::Rows Above(const LostRows::BySize& by_size, double least) {
  LostRows::Rows all{0, INT64_MAX};
  for (const auto& [power, rows] : by_size) {
    if (std::ldexp(2.0, power) >= least)
      all = {all.count + rows.count, std::min(all.first, rows.first)};
  }
  return all;
}

// `size` is the golden's root mean square, and `excuse` the error that the baseline allows.
void JudgeAlone(const Limits& limits, const LostRows& rows, double error, double size,
                double excuse, const ScanPlan& plan, Rules& rules) {
  const double unit = LeastError(*plan.judged);
  const double limit = std::max(*limits.rms_units, excuse / unit);
  rules.AtMost("rms_units", error / unit, limit)
      .Explain(fmt::format("the RMSE over the golden's root mean square, in roundings of {}",
                           plan.judged->name));
  std::vector<std::pair<double, int64_t>> worst;
  worst.reserve(rows.errors.size());
  for (const auto& [level, row] : rows.errors)
    worst.emplace_back(std::min(row.share, row.rmse / size) / unit, row.first);
  std::ranges::sort(worst, std::greater());
  Rule& rule =
      rules
          .AtMost("row_units", worst.empty() ? 0 : worst[0].first,
                  *limits.row_units *
                      (limit > *limits.rms_units ? limit / std::max(*limits.rms_units, 1.0) : 1))
          .Explain(
              "the same for the worst row, over its own root mean square or the tensor's, "
              "whichever is larger");
  for (const auto& [units, first] : worst) {
    if (units <= rule.finding.limit() || rule.finding.parts_size() == plan.max_samples) break;
    rule.AddPart(first / (plan.shape.empty() ? 1 : plan.shape.back()), RowsOf(plan.shape), units);
  }
}

void JudgeFloats(const Limits& limits, const std::shared_ptr<const LostRows>& rows,
                 const ScanPlan& plan, const Stats& stats, Rules& rules) {
  rules.Nonfinite(plan, stats);
  const Number whole = RelativeRmse(plan, stats.candidates[0]);
  if (!whole) return static_cast<void>(rules.AtMost("max_error", whole, limits.max_error));
  const auto count = static_cast<Wide>(std::max<int64_t>(rows->count, 1));
  const double size = std::max(static_cast<double>(std::sqrt(rows->golden_squares / count)),
                               plan.judged->least_normal());
  const auto error = [&](int candidate) {
    return static_cast<double>(std::sqrt(rows->error_squares[candidate] / count)) / size;
  };
  const bool has_baseline = plan.candidates() == 2;
  const bool sound = has_baseline && rows->count > rows->unsound_count &&
                     2 * stats.candidates[1].count > stats.candidates[0].count &&
                     error(1) <= limits.max_error;
  // A mask's fill would swamp the first, and the second leaves out what the baseline excuses.
  rules.AtMost("max_error", std::max(*whole, error(0)), limits.max_error)
      .Explain("the RMSE over the golden's root mean square is more than any rounding builds up");

  LostRows::Rows lost = Above(rows->lost, kNegligible * size);
  const LostRows::Rows excused = Above(rows->excused, kNegligible * size);
  if (!sound) lost = {lost.count + excused.count, std::min(lost.first, excused.first)};
  if (Rule& rule = rules.AtMost("lost_rows", lost.count, 0); rule.violated()) {
    rule.Explain(
        "this many rows have no good bits: their RMSE is half their root mean square or more");
    rule.AddPart(lost.first / (plan.shape.empty() ? 1 : plan.shape.back()), RowsOf(plan.shape),
                 std::nullopt, "the first of them");
  }
  if (limits.rms_units)
    JudgeAlone(limits, *rows, error(0), size, sound ? limits.over_baseline * error(1) : 0, plan,
               rules);
  if (!sound) {
    if (has_baseline)
      rules.Advise("baseline_unusable",
                   "the baseline is past any sound limit here, so it sets none");
    return;
  }
  if (limits.rms_units) {
    if (error(0) > *limits.rms_units * LeastError(*plan.judged) && !rules.violated())
      rules.PassedByBaseline(plan, stats, error(0));
  } else {
    rules
        .AtMost("over_baseline", error(0),
                limits.over_baseline * std::max(error(1), LeastError(*plan.judged)))
        .Explain(fmt::format("the baseline's error at this output is {}", Brief(error(1))));
  }
  if (excused.count > 0) {
    rules.Warn("baseline_wrong_too",
               fmt::format("{} no good bits, and {} not judged, as the baseline is wrong "
                           "there too. Check the golden",
                           Counted(excused.count, "row", "have"), Agreeing(excused.count, "were")));
  }
}

// The mismatches at which the golden is 0.
template <typename T>
class StrayPass final : public BlockPass<T> {
 public:
  StrayPass(int64_t& total, const BlockScan& /*scan*/) : total_(total) {}

  void Add(TileScan<T>& scan) override {
    ForEachMarked(scan.mismatches, [&](int i) { return part_ += scan.tile.size(0)[i] == 0, true; });
  }
  Reducer::Merge Finish() override {
    return [&total = total_, part = part_] { return total += part, OkStatus(); };
  }

 private:
  int64_t& total_;
  int64_t part_ = 0;
};

// An index that flips on a near tie is far off, and yet says little. The zeros of a sparse map
// agree whatever the kernel does.
void JudgeIntegers(double max_error, const std::shared_ptr<const int64_t>& strays,
                   const ScanPlan& plan, const Stats& stats, Rules& rules) {
  rules.Nonfinite(plan, stats);
  rules.CountMismatches(stats.mismatches.count);
  const CandidateStats& actual = stats.candidates[0];
  const auto places = static_cast<double>(std::max<int64_t>(actual.rel_count + *strays, 1));
  Rule& rule =
      rules.AtMost("max_error",
                   actual.count > 0 ? Number(static_cast<double>(stats.mismatches.count) / places)
                                    : std::nullopt,
                   max_error);
  rule.Explain("the integers differ in this share of the places where either is not 0")
      .List(stats.mismatches.first, "absolute");
}

Status MakePlan(const Setup& setup, Plan& plan) {
  Parameters& parameters = setup.parameters;
  ScanPlan& scan = plan.scan;
  Limits limits{parameters.Get("max_error"), parameters.Get("over_baseline")};
  const bool isolated = parameters.Switch(kIsolated);
  if (isolated) {
    limits.rms_units = parameters.Get("rms_units");
    limits.row_units = parameters.Get("row_units");
    const double flips = parameters.Get("flips");
    if (setup.dtype.is_integral()) limits.max_error = flips;
  } else if (parameters.Get("growth") < 1) {
    return Invalid("parameter growth must be at least 1");
  }
  scan.rule.decides = false;
  plan.watches_small_values = false;
  if (setup.dtype.is_integral()) {
    plan.judge =
        std::bind_front(JudgeIntegers, limits.max_error, AddMeter<StrayPass>(scan, int64_t{0}));
    return OkStatus();
  }
  const double unit = LeastError(setup.dtype);
  MeasureUnits(
      scan, setup.shape,
      {.unit = unit, .limit = std::min(limits.row_units.value_or(kWrongUnits), 0.5 / unit)});
  scan.accepts_overflow = true;
  plan.judge = std::bind_front(JudgeFloats, limits, MeasureLostRows(scan, isolated));
  return OkStatus();
}

}  // namespace

Standard LayersStandard() {
  return {
      kLayers,
      "The outputs of a whole model, in the order that they ran: names the first whose error "
      "jumps.",
      {{"growth", {3}, "An output's error may be this many times the largest before it."},
       {"over_baseline", {2}, "With a baseline, this many times the baseline's instead."},
       {"max_error",
        {0.2},
        "The most for any output: its RMSE over the golden's root mean square."},
       {kIsolated, {0}, "Judge each output alone, for a port that was recorded with follow.", true},
       {"rms_units",
        {4},
        "With isolated: the most for an output's error, in roundings of its dtype."},
       {"row_units", {12}, "With isolated: the same for any row."},
       {"flips", {0.05}, "With isolated: the share of integers that may differ, as near ties do."},
       kEqualNan},
      MakePlan,
      true};
}

}  // namespace precision
