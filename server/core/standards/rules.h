// The rules of one judgement, and the ones that several standards share.
#pragma once

#include <cmath>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "precision/v1/precision.pb.h"
#include "server/core/engine/marked_span.h"
#include "server/core/engine/stats.h"
#include "server/core/standards/parameters.h"

namespace precision {

struct Rule {
  v1::Finding finding;
  // How close the rule came to being broken, where 1 is its limit. Unset if it does not count
  // towards tolerance_used.
  Number used;
  std::vector<Element> samples;
  // Goes after the note of a broken rule, but only if the diagnosis finds no fault.
  std::string advice_for_noise;

  bool violated() const { return finding.outcome() == v1::Finding::OUTCOME_VIOLATED; }
  // The note for the case that the rule is broken.
  Rule& Explain(std::string note);
  // Lists elements whose errors are in `measure`; see Finding.sample_measure.
  Rule& List(std::vector<Element> elements, std::string_view measure);
  // Names a row or block by its flat `index` among those of a `grid`.
  void AddPart(int64_t index, const Dims& grid, Number score, std::string note = "");
  // Takes the rule out of the verdict; if it is broken, it becomes advisory for this reason.
  Rule& Waive(std::string_view reason);
};

// The statistics of a candidate that are undefined over no elements.
struct Summary {
  explicit Summary(const CandidateStats& stats);

  Number max_abs;
  Number mean_abs;
  Number max_rel;
  Number mean_rel;
  Number rmse;
  Number balance;
  Number small_error_ratio;
  Number golden_rms;
};

// The RMSE over the golden's root mean square, or over the least normal number if that is more.
Number RelativeRmse(const ScanPlan& plan, const CandidateStats& stats);

// The actual's RelativeRmse, or 0 if rounding explains that or the golden is not real.
double ErrorBeyondRounding(const ScanPlan& plan, const Stats& stats);

// Half of a float's epsilon: what one rounding to it can cost, as a share of the value.
inline double UnitOf(const Dtype& dtype) {
  return std::ldexp(1.0, -dtype.part().grid.mantissa_bits - 1);
}
// What rounding explains of a whole tensor's error. float32 and float64 accumulate in their own
// precision, and the others in a wider one.
inline double LeastError(const Dtype& dtype) {
  return UnitOf(dtype) * (dtype.part().bits >= 32 ? 64 : 1);
}

// The shape without its last axis.
inline Dims RowsOf(const Dims& shape) {
  return {shape.begin(), shape.end() - (shape.empty() ? 0 : 1)};
}

// Whether a golden with this root mean square is a float that is more than rounding dust.
bool IsReal(const ScanPlan& plan, double golden_rms);

// From this share of the golden on, being as good as a baseline is little comfort.
inline constexpr double kPoorBaseline = 1.0 / 16;

// References to rules stay valid as more are added.
class Rules {
 public:
  struct Switches {
    bool legacy = false;
    bool evidence_fails = false;
  };

  Rules() = default;
  explicit Rules(Switches switches) : switches_(switches) {}

  Rule& Require(std::string_view name, bool holds);
  // Not applicable if nothing was observed. NaN is never within a limit.
  Rule& AtMost(std::string_view name, Number observed, double limit);
  // No element may offend.
  Rule& None(std::string_view name, const Offenders& offenders);
  Rule& Advise(std::string_view name, std::string note);
  // An advisory that says that a wrong output could pass.
  void Warn(std::string_view name, std::string note);
  // A sign that the output is wrong, though it is within the limits. If it is `firm`, it is a guard
  // unless the caller has stated a tolerance. Otherwise it is a warning.
  void Evidence(std::string_view name, std::string note, bool firm = true);
  // Evidence of elements that are off by half their value or more. `why` they pass ends a sentence.
  void Lost(std::string_view name, const MarkedSpan& lost, std::string_view why, bool firm,
            const ScanPlan& plan, const Stats& stats);
  // Marks a rule that the original script lacks, which legacy=1 waives.
  Rule& Guard(Rule& rule) const;

  // `mismatches`, as the plan defines it.
  Rule& Mismatches(const ScanPlan& plan, const Stats& stats);
  // The same for a meter's, where `what` ends the sentence "3 of 8 elements ...". The `worst` of
  // them all is at most 1 if none offends.
  Rule& Mismatches(const Offenders& offenders, Number worst, std::string_view what,
                   const ScanPlan& plan, const Stats& stats);
  // `signal`, which is advisory unless it `guards`.
  void Signal(const ScanPlan& plan, const Stats& stats, bool guards);
  // The same as Evidence, so that it does not count towards tolerance_used.
  void SignalAsEvidence(const ScanPlan& plan, const Stats& stats, bool firm);
  // `nonfinite`.
  Rule& Nonfinite(const ScanPlan& plan, const Stats& stats);
  // The guard `baseline_unusable`.
  Rule& SoundBaseline(const Stats& stats);

  // Warns of a pass that owes a large `error`, as a share of the golden, to a poor baseline, or any
  // to one that is a copy of the actual.
  void PassedByBaseline(const ScanPlan& plan, const Stats& stats, double error);

  bool violated() const;
  bool warns() const;
  // Whether `signal` would fail an output of zeros.
  bool guards_signal() const { return guards_signal_; }
  // Whether Lost broke a rule. It comes last, and the mismatches then say nothing of the fault.
  bool fails_by_loss() const { return fails_by_loss_; }
  // For a standard whose rule for single elements has another name.
  void CountMismatches(int64_t count) { mismatch_count_ = count; }
  // What `mismatches` counted; 0 without that rule.
  int64_t mismatch_count() const { return mismatch_count_; }
  std::deque<Rule>& list() { return list_; }

 private:
  // Of a rule that is broken.
  void Weigh(Rule& evidence, bool firm) const;

  Switches switches_;
  bool guards_signal_ = false;
  bool fails_by_loss_ = false;
  int64_t mismatch_count_ = 0;
  std::deque<Rule> list_;
};

}  // namespace precision
