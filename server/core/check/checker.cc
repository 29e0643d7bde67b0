#include "server/core/check/checker.h"

#include <absl/time/clock.h>
#include <google/protobuf/util/time_util.h>

#include <algorithm>
#include <chrono>

#include "server/core/base/float_environment.h"
#include "server/core/base/random_id.h"
#include "server/core/check/check_run.h"
#include "server/core/check/crash.h"

namespace precision {

StatusOr<v1::CheckReport> Checker::Run(const v1::CheckRequest& request, const NextMessage& next,
                                       const Interrupt& interrupt) const {
  Spool spool(space_, interrupt);
  return Run(request, next, interrupt, spool);
}

StatusOr<v1::CheckReport> Checker::Run(const v1::CheckRequest& request, const NextMessage& next,
                                       const Interrupt& interrupt, Spool& spool) const {
  const auto start = std::chrono::steady_clock::now();
  const DefaultFloatEnvironment environment;
  v1::CheckReport report;
  if (request.has_crash_log()) {
    RETURN_IF_ERROR(ValidateSubject(request, limits_));
    *report.add_results() = CrashResult(request.crash_log());
  } else {
    RETURN_IF_ERROR(ValidateRequest(request, limits_));
    StreamIntake intake(request, next, spool);
    const Status status =
        RunOutputs(request, sources_, limits_, {&pool_, space_, spool, interrupt}, intake, report);
    RETURN_IF_ERROR(intake.status());
    RETURN_IF_ERROR(status);
  }
  // The verdicts are numbered by their gravity.
  for (const v1::PrecisionResult& result : report.results())
    report.set_verdict(std::max(report.verdict(), result.verdict()));
  StampReport(request, report);
  report.set_elapsed_seconds(
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  return report;
}

void StampReport(const v1::CheckRequest& request, v1::CheckReport& report) {
  report.set_report_id(RandomId());
  *report.mutable_create_time() =
      google::protobuf::util::TimeUtil::MicrosecondsToTimestamp(absl::ToUnixMicros(absl::Now()));
  report.set_request_id(request.request_id());
  report.set_api_revision(kApiRevision);
  *report.mutable_subject() = request.subject();
}

}  // namespace precision
