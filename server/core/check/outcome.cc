#include "server/core/check/outcome.h"

#include <algorithm>
#include <utility>

#include "server/core/base/escape.h"
#include "server/core/check/report_size.h"
#include "server/core/standards/judgement.h"

namespace precision {
namespace {

// Past this, a report could never be sent whole, and its details would only fill memory.
constexpr size_t kMaxDetailedBytes = 2 * kMaxReportBytes;
// In memory, with the copies that storing and sending them make.
constexpr int64_t kResultBytes = 8 << 10;
constexpr int64_t kDetailBytes = 32 << 10;
constexpr int64_t kAllDetailBytes = 6 * kMaxDetailedBytes;

void AddFinding(const char* rule, v1::Finding::Outcome outcome, std::string note,
                v1::PrecisionResult& result) {
  v1::Finding& finding = *result.add_findings();
  finding.set_rule(rule);
  finding.set_outcome(outcome);
  finding.set_note(std::move(note));
}

}  // namespace

Outcome Outcome::Of(const Slot& slot, std::unique_ptr<v1::PrecisionResult> result) {
  result->set_output(slot.name);
  if (IsLayer(*result)) result->set_name(slot.own);
  result->ByteSizeLong();  // Caches it for LimitDetails, on whichever thread did the work.
  Outcome outcome;
  outcome.results.push_back({std::move(result), slot.place});
  return outcome;
}

Outcome Outcome::Unmatched(const Slot& slot, bool lacks_golden) {
  auto result = std::make_unique<v1::PrecisionResult>();
  if (lacks_golden) {
    AddFinding("unexpected", v1::Finding::OUTCOME_ADVISORY,
               "this actual has no golden, so it was not compared", *result);
  } else {
    AddFinding("missing", v1::Finding::OUTCOME_VIOLATED, "this golden has no actual", *result);
  }
  SetVerdict(*result);
  return Of(slot, std::move(result));
}

Outcome Outcome::Unjudged(const Slot& slot, const Status& error) {
  auto result = std::make_unique<v1::PrecisionResult>();
  result->set_verdict(v1::VERDICT_ERROR);
  result->set_error(Abbreviate(Message(error), kMaxErrorBytes));
  result->set_summary("not judged: " + result->error());
  Outcome outcome = Of(slot, std::move(result));
  outcome.bad_input = Within(slot.context, error);
  return outcome;
}

void Outcome::NoteUncompared(const Slot& slot, const std::string& names) {
  if (results.empty()) {
    *this = Of(slot, std::make_unique<v1::PrecisionResult>());
    SetVerdict(*results[0].result);
  }
  AddFinding("uncompared", v1::Finding::OUTCOME_ADVISORY,
             "these are not numbers, or only one file has them: " + names, *results[0].result);
}

Status ResultRoom::CheckCount(int64_t results) const {
  if (results <= max_outputs_) return OkStatus();
  return OverLimit("the files hold more tensors than max_outputs ({})", max_outputs_);
}

Status ResultRoom::Claim(int64_t results) {
  if (results <= 0) return OkStatus();
  const auto bytes = [](int64_t count) {
    return count * kResultBytes + std::min(count * kDetailBytes, kAllDetailBytes);
  };
  const int64_t before = claimed_.fetch_add(results);
  return spool_.memory().Claim(bytes(before + results) - bytes(before));
}

void ResultRoom::LimitDetails(Outcome& outcome, size_t& bytes_so_far) {
  for (const auto& [result, place] : outcome.results) {
    // Only the first divergence keeps its details, and few are in the running.
    if (IsLayer(*result) && result->verdict() == v1::VERDICT_PASS && IsIsolated(*result))
      DropDetails(*result);
    if (IsLayer(*result) && !IsIsolated(*result)) continue;
    if (bytes_so_far <= kMaxDetailedBytes) bytes_so_far += result->GetCachedSize();
    if (bytes_so_far <= kMaxDetailedBytes) continue;
    DropDetails(*result);
    dropped_details_ = true;
  }
}

}  // namespace precision
