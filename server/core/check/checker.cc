#include "server/core/check/checker.h"

#include <absl/time/clock.h>
#include <google/protobuf/util/time_util.h>

#include <algorithm>
#include <chrono>

#include "server/core/base/float_environment.h"
#include "server/core/base/random_id.h"
#include "server/core/check/check_run.h"
#include "server/core/check/crash.h"
#include "server/core/engine/element_scan.h"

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
    const bool brief = request.verdict_only() && shortcuts_.heeds_verdict_only && !next;
    Status status = brief ? RunBriefly(request, interrupt, report) : NeedsReport();
    if (IsNeedOfReport(status)) {
      StreamIntake intake(request, next, spool);
      status = RunOutputs(request, sources_, limits_, {&pool_, space_, spool, interrupt}, intake,
                          shortcuts_.only_for_text ? Detail::kSummary : Detail::kWhole, report);
      RETURN_IF_ERROR(intake.status());
    }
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

Status Checker::RunBriefly(const v1::CheckRequest& request, const Interrupt& interrupt,
                           v1::CheckReport& report) const {
  // What it claims must be free again for the whole check.
  Spool spool(space_, interrupt);
  const NextMessage no_stream;
  StreamIntake intake(request, no_stream, spool);
  v1::CheckReport verdicts;
  RETURN_IF_ERROR(RunOutputs(request, sources_, limits_, {&pool_, space_, spool, interrupt}, intake,
                             Detail::kVerdict, verdicts));
  Number used;
  for (const v1::PrecisionResult& result : verdicts.results()) {
    // Only a result that was never compared can have findings here.
    if (result.verdict() != v1::VERDICT_PASS || !result.findings().empty()) return NeedsReport();
    if (result.has_tolerance_used()) used = std::max(used, Number(result.tolerance_used()));
  }
  report.set_verdict(v1::VERDICT_PASS);
  if (used) report.set_tolerance_used(*used);
  return OkStatus();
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
