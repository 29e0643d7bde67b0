// The lists of a comparison, in bounded memory however many outputs changed.

#pragma once

#include <array>
#include <vector>

#include "precision/v1/history.pb.h"

namespace precision {

class GrowingLists {
 public:
  enum Kind {
    kNewlyFailing,
    kWorse,
    kBetter,
    kMissing,
    kAdded,
    kLoosened,
    kLeftOut,
    kUnchanged,
    kKinds
  };

  // A list is in the order of its ranks, highest first, and then as it was added to.
  void Add(Kind kind, v1::Comparison::Change change, double rank = 0);
  int64_t count(Kind kind) const { return lists_[kind].count; }
  void Write(v1::Comparison& out);

 private:
  struct List {
    std::vector<std::pair<double, v1::Comparison::Change>> kept;
    size_t bytes = 0;
    int64_t count = 0;

    void Trim();
  };

  std::array<List, kKinds> lists_;
};

}  // namespace precision
