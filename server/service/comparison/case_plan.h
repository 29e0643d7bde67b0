// Which of a case's outputs and searches a comparison speaks of, so that it says nothing twice.

#pragma once

#include <vector>

#include "server/service/comparison/case_runs.h"

namespace precision {

// The pointers lead into the runs that it was made from.
struct CasePlan {
  // Either side may be null.
  struct Output {
    const OutputRuns* base;
    const OutputRuns* head;
    bool has_namesake = false;
    // A search has said what became of it, so only its criteria are left to compare.
    bool criteria_only = false;
  };

  std::vector<ListEntry> entries;  // These are settled.
  std::vector<Output> outputs;     // These are still to be compared.
  int64_t shared_count = 0;
};

CasePlan PlanCase(const CaseRuns& base, const CaseRuns& head);

}  // namespace precision
