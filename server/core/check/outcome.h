// The results of some outputs, and the memory that a check's results may take.
#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "server/core/check/slots.h"

namespace precision {

struct Outcome {
  std::vector<PlacedResult> results = {};
  Status bad_input = {};  // The first that keep_going made into a result.

  // Of one result, which gets the slot's name.
  static Outcome Of(const Slot& slot, std::unique_ptr<v1::PrecisionResult> result);
  // Of a tensor with no counterpart.
  static Outcome Unmatched(const Slot& slot, bool lacks_golden);
  // Of a tensor that `error` kept from being judged.
  static Outcome Unjudged(const Slot& slot, const Status& error);

  // Names what was not compared, on the first result. With none, it makes one for `slot`.
  void NoteUncompared(const Slot& slot, const std::string& names);
};

// Safe from any thread.
class ResultRoom {
 public:
  ResultRoom(int64_t max_outputs, Spool& spool) : max_outputs_(max_outputs), spool_(spool) {}

  Status CheckCount(int64_t results) const;
  // Waits for the memory of this many more.
  Status Claim(int64_t results);
  int64_t claimed() const { return claimed_; }
  // Drops the details of results once `bytes_so_far`, which it adds to, is more than a report
  // holds.
  void LimitDetails(Outcome& outcome, size_t& bytes_so_far);
  bool dropped_details() const { return dropped_details_; }

 private:
  const int64_t max_outputs_;
  Spool& spool_;
  std::atomic<int64_t> claimed_ = 0;
  std::atomic<bool> dropped_details_ = false;
};

}  // namespace precision
