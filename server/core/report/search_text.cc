#include "server/core/report/search_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "server/core/base/numbers.h"

namespace precision {
namespace {

std::string FirstLine(const std::string& text) { return text.substr(0, text.find('\n')); }

}  // namespace

std::string OutcomeWord(v1::Search::Outcome outcome) {
  switch (outcome) {
    case v1::Search::OUTCOME_PASSED:
      return "passed";
    case v1::Search::OUTCOME_FAILED:
      return "failed";
    case v1::Search::OUTCOME_INCONCLUSIVE:
      return "inconclusive";
    case v1::Search::OUTCOME_BAD_INPUT:
      return "bad input";
    case v1::Search::OUTCOME_ABORTED:
      return "aborted";
    default:
      return "unfinished";
  }
}

std::string SearchHeadline(const v1::Search& search) {
  const auto& findings = search.findings();
  const int64_t known = std::ranges::count(findings, true, &v1::Search::Finding::known);
  if (search.outcome() == v1::Search::OUTCOME_FAILED && known < findings.size()) {
    const int64_t others = findings.size() - known - 1;
    return FirstLine(std::ranges::find(findings, false, &v1::Search::Finding::known)->condition()) +
           (others > 0 ? fmt::format(" (and {} more)", others) : "");
  }
  if (search.outcome() == v1::Search::OUTCOME_PASSED) {
    return "search passed " + Counted(search.coverage().trials(), "trial") +
           (known > 0 ? ", with " + Counted(known, "known finding") : "");
  }
  if (search.outcome() == v1::Search::OUTCOME_UNFINISHED)
    return "search unfinished: it still runs, or its process was lost";
  return fmt::format("search {}{}: {}",
                     search.outcome() == v1::Search::OUTCOME_BAD_INPUT ? "had " : "",
                     OutcomeWord(search.outcome()), FirstLine(search.reason()));
}

std::string ReachText(const v1::Search::Coverage& coverage) {
  if (coverage.trials() == 0) return "";
  return fmt::format("{}, {}, up to {}{}", Counted(coverage.trials(), "trial"),
                     Counted(coverage.shapes(), "shape"),
                     Counted(coverage.largest_elements(), "element"),
                     coverage.out_of_time() ? ", until the time limit" : "");
}

std::string SharpnessText(const v1::Search::Coverage& coverage) {
  if (!coverage.has_sharpness() || !(coverage.sharpness() > 0)) return "";
  const double error = coverage.sharpness();
  if (std::isinf(error)) return "zeros would have failed, but not in every row";
  // Rounded up to two digits, as a lower figure would claim too much.
  const double step = std::pow(10, std::floor(std::log10(error)) - 1);
  return fmt::format("an error of {:.3g}% in any row would have failed",
                     100 * std::ceil(error / step) * step);
}

}  // namespace precision
