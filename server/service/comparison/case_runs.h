// What the reports of one case say of each of its outputs and searches, and which of two sides'
// belong together.

#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "precision/v1/precision.pb.h"
#include "server/service/comparison/search_runs.h"
#include "server/service/comparison/witness.h"
#include "server/service/records/record.h"

namespace precision {

// The worst of all the runs of one output, with the latest failure as its witness, or else the
// latest run. A crash, a check that had bad input, or a finding that has no search's record, stands
// as an output with no name.
struct OutputRuns : Witness {
  std::string name;
  std::string type;  // Its dtype and shape.
  int position = 0;  // In its report.
  int number = 0;    // Of its check within its test.
  bool diverges_first = false;
  bool failed = false;
  // Of the witness.
  bool is_trial = false;
  bool found_by_search = false;
  std::string series;  // Its key.
  v1::Criteria criteria;

  // The RMSE, the tolerance used and the largest error.
  std::array<std::optional<double>, 3> figures = {};
  double roundings = 0;
  int64_t mismatches = 0;
  int64_t nonfinite = 0;
  int64_t elements = 0;  // Those that are not hidden.
  int64_t hidden = 0;
  bool is_stale = false;  // It is from before its side's latest build.
};

class CaseRuns {
 public:
  // Reports come oldest first. Outputs of a build that is `stale` only fill gaps.
  void Add(const v1::CheckReport& report, int number, bool stale);
  // Whether that check was expected to fail, or comes after one that was and that ended the test.
  bool Expects(int number) const;
  // Whether the head has an output that this base lacks, or has not searched to the end.
  bool Lacks(const CaseRuns& head) const;

  // The base's and the head's, either of which may be null, in the order in which they ran.
  using Pair = std::pair<const OutputRuns*, const OutputRuns*>;
  static std::vector<Pair> Match(const CaseRuns& base, const CaseRuns& head);
  using SearchPair = std::pair<const SearchRuns*, const SearchRuns*>;
  static std::vector<SearchPair> MatchSearches(const CaseRuns& base, const CaseRuns& head);

 private:
  // By the name and the type, and then by the number of the check within its test.
  using Checks = std::map<int, OutputRuns>;
  std::map<std::pair<std::string, std::string>, Checks> outputs_;
  std::map<int, SearchRuns> searches_;
  std::set<int> expected_;
  int last_number_ = 0;
};

}  // namespace precision
