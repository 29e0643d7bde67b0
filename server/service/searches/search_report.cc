#include "server/service/searches/search_report.h"

#include <algorithm>
#include <cmath>

#include "server/core/check/checker.h"
#include "server/service/database/database.h"

namespace precision {
namespace {

constexpr size_t kMaxSearchBytes = 1 << 20;
constexpr int kMaxFindings = 100;
constexpr size_t kMaxKeyBytes = 2048;

Status ValidateFindings(const v1::Search& search) {
  if (search.findings_size() > kMaxFindings) {
    return OverLimit("the search has {} findings, over the limit of {}", search.findings_size(),
                     kMaxFindings);
  }
  for (int i = 0; i < search.findings_size(); ++i) {
    const size_t size = search.findings(i).key().size();
    if (size == 0) return Invalid("finding {} of the search has no key", i + 1);
    if (size > kMaxKeyBytes) {
      return OverLimit("the key of finding {} has {} bytes, over the limit of {}", i + 1, size,
                       kMaxKeyBytes);
    }
  }
  const bool all_known = std::ranges::all_of(search.findings(), &v1::Search::Finding::known);
  const v1::Search::Outcome outcome = search.outcome();
  if (outcome == v1::Search::OUTCOME_FAILED && all_known)
    return Invalid("a search with OUTCOME_FAILED needs a finding that is not known");
  if (!all_known &&
      (outcome == v1::Search::OUTCOME_PASSED || outcome == v1::Search::OUTCOME_INCONCLUSIVE)) {
    return Invalid("a search with {} cannot have a finding that is not known",
                   v1::Search::Outcome_Name(outcome));
  }
  return OkStatus();
}

Status Validate(const v1::Search& search, const CheckLimits& limits) {
  if (search.search_id().empty()) return Invalid("the search has no search_id");
  if (std::ssize(search.search_id()) > limits.max_label_bytes)
    return OverLimit("the search_id is over max_label_bytes ({})", limits.max_label_bytes);
  if (search.outcome() == v1::Search::OUTCOME_UNSPECIFIED)
    return Invalid("the search has no outcome; one that has just begun is OUTCOME_UNFINISHED");
  if (!v1::Search::Outcome_IsValid(search.outcome()))
    return Invalid("this server knows no outcome {}", static_cast<int>(search.outcome()));
  if (const size_t size = search.ByteSizeLong(); size > kMaxSearchBytes)
    return OverLimit("the search has {} bytes, over the limit of {}", size, kMaxSearchBytes);
  if (!std::isfinite(search.elapsed_seconds()) || search.elapsed_seconds() < 0)
    return Invalid("the search's elapsed_seconds is {}", search.elapsed_seconds());
  const v1::Search::Coverage& coverage = search.coverage();
  if (std::min({coverage.trials(), coverage.shapes(), coverage.largest_elements()}) < 0)
    return Invalid("the search's coverage has a negative count");
  return ValidateFindings(search);
}

v1::Verdict VerdictOf(v1::Search::Outcome outcome) {
  switch (outcome) {
    case v1::Search::OUTCOME_PASSED:
      return v1::VERDICT_PASS;
    case v1::Search::OUTCOME_INCONCLUSIVE:
    case v1::Search::OUTCOME_BAD_INPUT:
      return v1::VERDICT_ERROR;
    default:
      return v1::VERDICT_FAIL;
  }
}

}  // namespace

StatusOr<v1::CheckReport> ReportOfSearch(const v1::RecordSearchRequest& request,
                                         const CheckLimits& limits) {
  const v1::Search& search = request.search();
  RETURN_IF_ERROR(Validate(search, limits));
  v1::CheckRequest identity;
  identity.set_request_id(search.search_id());
  v1::Subject& subject = *identity.mutable_subject() = request.subject();
  subject.clear_found_by_search();
  subject.clear_search_id();
  subject.DiscardUnknownFields();
  RETURN_IF_ERROR(ValidateSubject(identity, limits));
  v1::CheckReport report;
  StampReport(identity, report);
  report.set_report_id(KeyOf({subject.project(), search.search_id()}));
  report.set_verdict(VerdictOf(search.outcome()));
  report.set_elapsed_seconds(search.elapsed_seconds());
  *report.mutable_search() = search;
  return report;
}

}  // namespace precision
