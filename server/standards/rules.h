// The rules of one judgement, and the ones that several standards share.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>

#include "precision/v1/precision.pb.h"
#include "server/engine/stats.h"

namespace precision {

using Number = std::optional<double>;

struct Rule {
  v1::Finding finding;
  // How close the rule came to being broken, where 1 is its limit. Unset if it does not count
  // towards tolerance_used.
  Number used;
  const Offenders* offenders = nullptr;

  bool violated() const { return finding.outcome() == v1::Finding::OUTCOME_VIOLATED; }
  // The note for the case that the rule is broken.
  Rule& Explain(std::string note);
  // Takes the rule out of the verdict; if it is broken, it becomes advisory for this reason.
  Rule& Waive(std::string_view reason);
};

// The statistics of a device that are undefined over no elements.
struct Summary {
  explicit Summary(const DeviceStats& stats);

  Number max_abs;
  Number mean_abs;
  Number max_rel;
  Number mean_rel;
  Number rmse;
  Number balance;
  Number small_error_ratio;
};

// References to rules stay valid as more are added.
class Rules {
 public:
  explicit Rules(bool legacy = false) : legacy_(legacy) {}

  Rule& Require(std::string_view name, bool holds);
  // Not applicable if nothing was observed. NaN is never within a limit.
  Rule& AtMost(std::string_view name, Number observed, double limit);
  // No element may offend. `offenders` must outlive the rules.
  Rule& None(std::string_view name, const Offenders& offenders);
  Rule& Advise(std::string_view name, std::string note);
  // Marks a rule that the original script lacks, which legacy=1 waives.
  Rule& Guard(Rule& rule) const;

  // `mismatches`, as the plan defines it.
  Rule& Mismatches(const ScanPlan& plan, const Stats& stats);
  // `nonfinite`.
  Rule& Nonfinite(const ScanPlan& plan, const Stats& stats);
  // The guard `baseline_unusable`.
  Rule& SoundBaseline(const Stats& stats);

  bool legacy() const { return legacy_; }
  bool violated() const;
  std::deque<Rule>& list() { return list_; }

 private:
  bool legacy_;
  std::deque<Rule> list_;
};

}  // namespace precision
