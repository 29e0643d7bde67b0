// The part of the standard layers that holds each output against those before it.

#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "precision/v1/precision.pb.h"
#include "server/core/base/mutex.h"

namespace precision {

// Where a result stands in the order of execution.
struct Place {
  // In the request's list of names, among its outputs, in their files, and in a folder's file.
  std::array<int64_t, 4> key = {};
  bool known = true;  // Else the key only keeps the results tidy.
};

struct PlacedResult {
  std::unique_ptr<v1::PrecisionResult> result;
  Place place = {};
};

bool IsLayer(const v1::PrecisionResult& result);
// Whether it is a layer that owes nothing to those before it.
bool IsIsolated(const v1::PrecisionResult& result);

// Spares most outputs their diagnosis, which only the first divergence keeps. Safe from any thread.
class DivergenceFilter {
 public:
  // False only if the results seen so far, in whatever order, rule that out.
  bool MayBeFirst(const Place& place, const v1::PrecisionResult& result);

 private:
  struct Record {
    Place place;
    double error;  // Infinite for an output that diverges whatever came before it.
  };

  Mutex mutex_;
  std::vector<Record> records_ ABSL_GUARDED_BY(mutex_);
};

// Sorts the results by their places, gives them their final verdicts, and sets the report's curve
// and divergence.
void ConcludeLayers(std::vector<PlacedResult>& results, v1::CheckReport& report);

}  // namespace precision
