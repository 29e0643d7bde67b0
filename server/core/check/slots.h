// What a result is called and where it stands, before its tensors are read.
#pragma once

#include <array>
#include <atomic>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "server/core/operands/output_files.h"
#include "server/core/standards/layer_chain.h"

namespace precision {

struct Slot {
  int output;
  std::string name;
  std::string own;      // The name in its file, or else the same.
  std::string spelt;    // With its file's ending, if it is a folder's; or else the same.
  std::string context;  // What the check's own error says before one of this result's.
  Place place;

  // Patterns, an order and a policy may know it by any of these.
  std::array<std::string_view, 3> names() const { return {name, own, spelt}; }
};

// Applies what a request says of its results by their names. Safe from any thread.
class Slots {
 public:
  // `request` must outlive this.
  explicit Slots(const v1::CheckRequest& request);

  Slot OfOutput(int index);
  // Of match `number` among the files of `outer`. `depth` is 2 for an output's own files.
  Slot OfMatch(const Slot& outer, const OutputFiles& files, int number, int depth);

  bool selects() const;
  bool joins_some() const { return joins_some_; }
  bool ordered() const { return !listed_.empty(); }
  bool Selected(const Slot& slot) const { return IsSelected(request_.selection(), slot.names()); }
  const v1::Criteria& CriteriaFor(const Slot& slot);
  // Empty if nothing says how to join a result that goes by these names.
  const std::string& JoinFor(int output, std::span<const std::string_view> names);

  // Once every slot has been made: these fail on a name that is likely to have been misspelt.
  Status CheckOrder(const std::vector<PlacedResult>& results) const;
  Status CheckCriteria() const;

 private:
  // A name in the request's order overrides what the files say.
  Slot Listed(Slot slot);

  const v1::CheckRequest& request_;
  std::map<std::string, int, std::less<>>
      listed_;               // The place of each name in the request's order.
  bool joins_some_ = false;  // Whether any of the criteria by output has a join.
  std::vector<std::atomic<bool>> used_names_;
  std::vector<std::atomic<bool>> used_criteria_;
};

}  // namespace precision
