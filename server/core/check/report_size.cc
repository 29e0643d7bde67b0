#include "server/core/check/report_size.h"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "server/core/base/escape.h"
#include "server/core/base/numbers.h"
#include "server/core/standards/judgement.h"

namespace precision {
namespace {

// Keeps the verdict, the counts, tolerance_used and the summary.
void KeepSummary(v1::PrecisionResult& result) {
  result.clear_findings();
  result.clear_inputs();
  result.clear_actual();
  result.clear_baseline();
  result.clear_diagnosis();
  result.mutable_criteria()->clear_params();
}

void KeepCurve(v1::CheckReport& report, size_t excess) {
  auto& results = *report.mutable_results();
  const int total = results.size();
  auto left = static_cast<int64_t>(excess);
  std::vector<bool> dropped(total);
  for (int i = total; i-- > 0 && left > 0;) {
    dropped[i] = results[i].output() != report.divergence().output();
    if (dropped[i]) left -= static_cast<int64_t>(results[i].ByteSizeLong());
  }
  int kept = 0;
  for (int i = 0; i < total; ++i) {
    if (!dropped[i]) results.SwapElements(kept++, i);
  }
  results.DeleteSubrange(kept, total - kept);
  report.add_notes(
      fmt::format("to fit the size limit, only {} of {} results are listed; the curve has them all",
                  kept, total));
  if (left <= 0) return;
  auto& names = *report.mutable_curve()->mutable_outputs();
  const size_t room = kMaxReportBytes / 2 / names.size();
  for (std::string& name : names) name = Abbreviate(name, std::max<size_t>(room, 16));
  report.add_notes("the curve's names are shortened");
}

}  // namespace

void AttachText(std::string text, v1::CheckReport& report) {
  constexpr size_t kMaxTextBytes = 512 << 10;
  if (text.size() > kMaxTextBytes) {
    text.resize(text.rfind('\n', kMaxTextBytes) + 1);
    text += "note: the text is cut short here; the results go on\n";
  }
  FitReport(report, kMaxReportBytes - text.size());
  report.set_text(std::move(text));
}

void FitReport(v1::CheckReport& report, size_t max_bytes) {
  size_t size = report.ByteSizeLong();
  auto& results = *report.mutable_results();
  const auto shrink_from_end = [&](v1::Verdict verdict, void (*shrink)(v1::PrecisionResult&),
                                   std::string_view what) {
    int count = 0;
    for (auto result = results.rbegin(); result != results.rend() && size > max_bytes; ++result) {
      if ((result->verdict() == v1::VERDICT_PASS) != (verdict == v1::VERDICT_PASS)) continue;
      if (report.has_divergence() && result->output() == report.divergence().output()) continue;
      const size_t before = result->ByteSizeLong();
      shrink(*result);
      const size_t saved = before - result->ByteSizeLong();
      size -= saved;
      count += saved > 0 ? 1 : 0;
    }
    if (count == 0) return;
    report.add_notes(fmt::format(
        "to fit the size limit, {} lost {}",
        Counted(count, verdict == v1::VERDICT_PASS ? "passing result" : "failing result"), what));
  };
  shrink_from_end(v1::VERDICT_PASS, DropDetails, "their samples");
  shrink_from_end(v1::VERDICT_FAIL, DropDetails, "their samples and heat maps");
  shrink_from_end(v1::VERDICT_PASS, KeepSummary, "all but their summaries");
  shrink_from_end(v1::VERDICT_FAIL, KeepSummary, "all but their summaries");
  if (size <= max_bytes) return;
  // A model's results keep their order, which its curve has whole.
  if (report.has_curve()) return KeepCurve(report, size - max_bytes);
  std::stable_partition(results.pointer_begin(), results.pointer_end(),
                        [](const auto* result) { return result->verdict() != v1::VERDICT_PASS; });
  const int total = results.size();
  while (size > max_bytes && !results.empty()) {
    size -= results.rbegin()->ByteSizeLong();
    results.RemoveLast();
  }
  report.add_notes(
      fmt::format("to fit the size limit, only {} of {} results are listed, failures first",
                  results.size(), total));
}

}  // namespace precision
