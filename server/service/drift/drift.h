// Finds a lasting rise in a series of errors. docs/history.md describes the method.
#pragma once

#include <cmath>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace precision {

struct Rise {
  size_t first_bad = 0;  // An index into the values; at least 1.
  bool creep = false;
  double before = 0;
  double after = 0;
};

// The indices at which a rise may have begun have a log-likelihood above minus this.
inline constexpr double kPlausibleOnset = 12;

// One rise of a series that may have risen again since.
struct Step {
  Rise rise;
  size_t level_start = 0;  // From here on the values start at `rise.after`.
  std::vector<std::pair<size_t, double>> onsets = {};  // With their log-likelihoods; the best is 0.
};

// The rise that still stands at the end of `values`, which are one per build and not negative.
// `freedom` is as in chance.h.
std::optional<Rise> FindRise(std::span<const double> values, double min_ratio,
                             double freedom = INFINITY);

// That rise, cut where it has a further step. Oldest first.
std::vector<Step> FindSteps(std::span<const double> values, double min_ratio,
                            double freedom = INFINITY);

struct Usage {
  std::string criteria;  // Equal for equal criteria.
  double tolerance_used = 0;
  std::optional<double> rmse;
};

// Each tolerance_used as it would have been under the last one's criteria, so that a change of
// criteria neither hides a rise nor makes one. The factor between two criteria is the jump in
// tolerance_used where they meet, less the jump in RMSE. The builds before a change with no such
// factor are left out, so the result may be shorter than `usages`.
std::vector<double> UnderLatestCriteria(std::span<const Usage> usages);

}  // namespace precision
