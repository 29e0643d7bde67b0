#include "server/service/rpc/recorder.h"

#include <optional>

#include "precision/report.h"
#include "server/core/base/escape.h"
#include "server/core/check/checker.h"
#include "server/core/check/report_size.h"
#include "server/core/check/text_fields.h"
#include "server/core/report/search_text.h"
#include "server/service/searches/search_report.h"

namespace precision {
namespace {

constexpr size_t kRecentIds = 50'000;

v1::CheckReport ErrorReport(const v1::CheckRequest& request, const Status& error,
                            const CheckLimits& limits) {
  v1::CheckReport report;
  StampReport(request, report);
  report.set_verdict(v1::VERDICT_ERROR);
  report.set_error(Abbreviate(Message(error), kMaxErrorBytes));
  if (ValidateSubject(request, limits).ok()) return report;
  v1::Subject& subject = *report.mutable_subject();
  subject.clear_labels();
  ChangeTexts(subject, [&](const TextField& field) {
    return Abbreviate(field.text, limits.max_label_bytes);
  });
  report.set_request_id(Abbreviate(report.request_id(), limits.max_label_bytes));
  return report;
}

}  // namespace

StatusOr<v1::CheckReport> Recorder::Record(const v1::CheckRequest& request,
                                           StatusOr<v1::CheckReport> outcome) {
  if (outcome.ok()) {
    request.unrecorded() ? FitReport(*outcome) : Keep(*outcome);
    if (request.want_text()) AttachText(ReportText(*outcome), *outcome);
  } else if (IsBadInput(outcome.status()) && !request.unrecorded()) {
    v1::CheckReport report = ErrorReport(request, outcome.status(), limits_);
    Keep(report);
  }
  return outcome;
}

StatusOr<v1::RecordSearchResponse> Recorder::RecordSearch(const v1::RecordSearchRequest& request) {
  StatusOr<v1::CheckReport> made = ReportOfSearch(request, limits_);
  if (!made.ok()) {
    log_.Warn("search refused", {{"error", Message(made.status())}});
    return made.status();
  }
  v1::CheckReport& report = *made;
  const bool ended = report.search().outcome() != v1::Search::OUTCOME_UNFINISHED;
  const bool repeat = Store(report, report);
  if (ended && !repeat && !SeenRecently(report.report_id())) metrics_.RecordCheck(report);
  WriteLine(report, false);
  v1::RecordSearchResponse response;
  response.set_report_id(report.report_id());
  response.set_storage(report.storage());
  *response.mutable_notes() = report.notes();
  // A history that has not just answered is not asked again.
  if (!ended && report.search().findings().empty() &&
      report.storage() == v1::CheckReport::STORAGE_STORED) {
    for (const std::string& replay : history_->EarlierReplays(report.subject()))
      response.add_earlier_replays(replay);
  }
  return response;
}

bool Recorder::SeenRecently(const std::string& report_id) {
  const Lock lock(mutex_);
  if (recent_.contains(report_id)) return true;
  recent_.insert(recent_in_order_.emplace_back(report_id));
  if (recent_in_order_.size() > kRecentIds) {
    recent_.erase(recent_in_order_.front());
    recent_in_order_.pop_front();
  }
  return false;
}

void Recorder::Keep(v1::CheckReport& report) {
  bool repeat = false;
  if (!report.request_id().empty()) {
    report.set_report_id(RetryId(report));
    repeat = SeenRecently(report.report_id());
  }
  // Metrics and series count all of a report that is too large to send whole.
  std::optional<v1::CheckReport> whole;
  if (report.ByteSizeLong() > kMaxReportBytes) {
    whole = report;
    FitReport(report);
  }
  const v1::CheckReport& counted = whole ? *whole : report;
  repeat = Store(counted, report) || repeat;
  if (!repeat) metrics_.RecordCheck(counted);
  WriteLine(report, repeat);
}

bool Recorder::Store(const v1::CheckReport& whole, v1::CheckReport& report) {
  if (history_ == nullptr) return false;
  const History::Stored stored = history_->Store(whole, report);
  const bool lost = stored.storage == v1::CheckReport::STORAGE_NOT_STORED;
  report.set_storage(stored.storage);
  if (!stored.why_not.ok()) {
    report.add_notes((lost ? "this report was not stored: "
                           : "this report will be stored when the history is back: ") +
                     Abbreviate(Message(stored.why_not), kMaxErrorBytes));
  }
  if (lost) metrics_.RecordUnstoredReport();
  return stored.repeat;
}

void Recorder::WriteLine(const v1::CheckReport& report, bool repeat) const {
  const v1::Subject& subject = report.subject();
  const bool unstored = report.storage() == v1::CheckReport::STORAGE_NOT_STORED;
  const bool error = report.verdict() == v1::VERDICT_ERROR;
  const char* const verdict = error                                  ? "error"
                              : report.verdict() == v1::VERDICT_PASS ? "pass"
                                                                     : "fail";
  // A search that has only begun is no failure to whoever reads the log.
  const bool search = report.has_search();
  log_.Write(
      error || unstored ? Log::Level::kWarning : Log::Level::kInfo, search ? "search" : "check",
      {{"verdict", search ? "" : verdict},
       {"outcome", search ? OutcomeWord(report.search().outcome()) : ""},
       {"project", subject.project()},
       {"op", subject.op()},
       {"device", subject.device()},
       {"case", subject.case_name()},
       {"build", subject.build()},
       {"seconds", report.elapsed_seconds()},
       {"report_id", report.report_id()},
       {"request_id", report.request_id()},
       {"search_id", subject.search_id()},
       {"retry", repeat ? "true" : ""},
       {"note", unstored ? std::string_view(*report.notes().rbegin()) : ""},
       {"summary", search ? Abbreviate(Headline(report), kMaxErrorBytes) : Headline(report)}});
}

}  // namespace precision
