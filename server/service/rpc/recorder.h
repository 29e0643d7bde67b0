// What becomes of a finished check, and of a search: history, metrics and one log line.
#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <unordered_set>

#include "server/core/base/mutex.h"
#include "server/core/check/limits.h"
#include "server/service/history/history.h"
#include "server/service/metrics/metrics.h"
#include "server/service/runtime/log.h"

namespace precision {

// Safe from any thread.
class Recorder {
 public:
  // `history` may be null. The pointer and the references must outlive the recorder.
  Recorder(History* history, Metrics& metrics, const Log& log, const CheckLimits& limits)
      : history_(history), metrics_(metrics), log_(log), limits_(limits) {}

  // Records a verdict or bad input, but no call that was cancelled, turned away or unrecorded.
  // Gives `outcome` back, with a report made fit to send.
  StatusOr<v1::CheckReport> Record(const v1::CheckRequest& request,
                                   StatusOr<v1::CheckReport> outcome);

  // Errors are those of the RPC. The caller must have the subject's project.
  StatusOr<v1::RecordSearchResponse> RecordSearch(const v1::RecordSearchRequest& request);

 private:
  void Keep(v1::CheckReport& report);
  // Says in `report` what became of it, and gives whether the history knows it for a repeat.
  bool Store(const v1::CheckReport& whole, v1::CheckReport& report);
  bool SeenRecently(const std::string& report_id);
  void WriteLine(const v1::CheckReport& report, bool repeat) const;

  History* const history_;
  Metrics& metrics_;
  const Log& log_;
  const CheckLimits& limits_;
  // What tells a retry when there is no history, or it is down.
  Mutex mutex_;
  std::unordered_set<std::string_view> recent_ ABSL_GUARDED_BY(mutex_);
  std::deque<std::string> recent_in_order_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace precision
