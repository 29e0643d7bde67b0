// What one side's searches of one kernel came to, and how two sides' differ.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "precision/v1/precision.pb.h"
#include "server/service/comparison/change_lists.h"
#include "server/service/comparison/witness.h"

namespace precision {

struct SearchRuns {
  // The summary is its condition. It is known too if its test expected to fail.
  struct Found : Witness {
    v1::Search::Finding finding;
  };
  // A search that has no verdict on its kernel.
  struct Cut : Witness {
    bool expected = false;
  };

  // One of a build that is `stale` only adds the findings that a later search may not have reached.
  void Add(const v1::CheckReport& report, bool stale);

  const Found* Find(const std::string& key) const;
  // Whether all passed, and with no known finding either.
  bool clean() const { return found.empty() && cuts.empty(); }

  int number = 0;  // Within its test.
  Witness latest;
  std::vector<Found> found;  // Each key once.
  std::map<v1::Search::Outcome, Cut> cuts;
  bool conclusive = false;  // Whether any was.
  bool raised = false;      // Whether any did not pass, and so has ended its test.
  bool expected = false;    // Whether its test meant one not to pass.
  bool is_stale = false;
};

// One entry of a list. The pointers lead into the runs that it was made from.
struct ListEntry {
  GrowingLists::Kind kind;
  const Witness* base;
  const Witness* head;
  std::string note;
  const v1::Search::Finding* finding = nullptr;
};

// `base` may be null. `unkeyed` are the base's findings that have only a condition, as their
// summary, which is how release 3 stored them.
std::vector<ListEntry> SearchChanges(const SearchRuns* base, const SearchRuns& head,
                                     const std::vector<const Witness*>& unkeyed);

}  // namespace precision
