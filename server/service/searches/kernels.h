// The table of kernels. Errors are those of HistoryService.
//
// As with drift, a write only raises its case's revision. The case's kernels are worked out later,
// and kept with the revision that they were worked out from.
#pragma once

#include <string>
#include <vector>

#include "precision/v1/history.pb.h"
#include "server/service/searches/case_kernels.h"

namespace precision {

// As of the last SaveKernels.
StatusOr<v1::ListKernelsResponse> ListKernels(Database& database,
                                              const v1::ListKernelsRequest& request);

// Of the kernels of one project, branch, op and device. At least one of the counts is above 0.
struct FindingCount {
  std::string project;
  std::string branch;
  std::string op;
  std::string device;
  int64_t open = 0;  // Findings that are not known.
  int64_t known = 0;
  // Kernels whose latest search is so, and was not expected to be.
  int64_t unfinished = 0;
  int64_t aborted = 0;
};
StatusOr<std::vector<FindingCount>> CountFindings(Database& database);

struct CaseAnalysis {
  std::string key;
  int64_t revision = 0;
  std::vector<CaseKernel> kernels;
};
// Works out the first few changed cases that match and whose keys come after `after`, in order.
StatusOr<std::vector<CaseAnalysis>> AnalyseCases(Database& database, const v1::SeriesFilter& filter,
                                                 const std::string& after);
Status SaveKernels(Database& database, const std::vector<CaseAnalysis>& analyses);

}  // namespace precision
