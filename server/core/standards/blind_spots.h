// What any standard says of a pass that a wrong output could have had too, or has had.
#pragma once

#include <memory>

#include "server/core/engine/blind_spot_meters.h"
#include "server/core/standards/standard.h"

namespace precision {

class BlindSpots {
 public:
  // Adds the meters that they need to a plan that a standard has made.
  void Watch(Plan& plan);
  // After the standard's own rules.
  void Judge(const Plan& plan, const Stats& stats, Rules& rules) const;

 private:
  void WarnOfConstant(const ScanPlan& plan, const Stats& stats, Rules& rules) const;
  // If the pass has been `warned` of, it speaks only to fail it.
  void JudgeLostValues(const Plan& whole, const Stats& stats, bool warned, Rules& rules) const;

  Leeway leeway_;
  std::shared_ptr<const GoldenRange> range_;
  std::shared_ptr<const LostValues> lost_;
};

// `constant_would_pass`, unless the golden's values differ by no more than its own rounding.
void WarnThatConstantPasses(const ScanPlan& plan, int64_t count, double mean, double deviation,
                            Rules& rules);

}  // namespace precision
