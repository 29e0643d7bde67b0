#include "server/service/searches/case_kernels.h"

#include <algorithm>
#include <map>
#include <optional>
#include <tuple>
#include <utility>

#include "server/core/base/text.h"
#include "server/service/records/reports.h"
#include "server/service/records/search_rows.h"
#include "server/service/searches/timeline.h"

namespace precision {
namespace {

using OpenFinding = v1::Kernel::OpenFinding;

// Searches that close nothing can pile findings up without end.
constexpr size_t kMaxFindingsBytes = 2 << 20;

StatusOr<std::vector<SearchLine>> ReadLines(Database& database, const std::string& key) {
  ASSIGN_OR_RETURN(
      const Rows rows,
      database.Query("SELECT id, created, device, conclusive, stray, findings, "
                     "builds.build, build_order, first_seen, position FROM searches LEFT JOIN "
                     "builds ON builds.key = searches.build WHERE searched_case = ?",
                     {key}));
  std::vector<SearchLine> lines;
  lines.reserve(rows.size());
  for (const Row& row : rows) {
    SearchLine& line = lines.emplace_back();
    line.id = row.Integer(0);
    line.created = row.Integer(1);
    line.device = row.Text(2);
    line.conclusive = row.Integer(3) != 0;
    line.stray = row.Integer(4) != 0;
    for (const std::string_view digest : Split(row.Text(5), ' ')) {
      if (!digest.empty()) line.findings.emplace_back(digest);
    }
    line.build = row.Text(6);
    if (!line.build.empty()) line.place = {row.Integer(7), row.Integer(8), row.Integer(9)};
  }
  return lines;
}

// Those that are not known come first, and then the newest.
StatusOr<std::vector<OpenFinding>> OpenFindings(Database& database, const Timeline& timeline) {
  std::map<int64_t, std::vector<std::string>> by_search;
  for (const auto& [digest, span] : timeline.open) by_search[span.last->id].push_back(digest);
  std::vector<OpenFinding> found;
  for (auto& [id, digests] : by_search) {
    ASSIGN_OR_RETURN(std::optional<SummedReport> stored, ReportInRow(database, id));
    if (!stored) continue;
    auto& findings = *stored->report.mutable_search()->mutable_findings();
    // Of two with one key, the one that is not known stands.
    std::stable_partition(findings.begin(), findings.end(),
                          [](const auto& one) { return !one.known(); });
    for (v1::Search::Finding& finding : findings) {
      const std::string digest = FindingDigest(finding);
      if (std::erase(digests, digest) == 0) continue;
      const auto [first, last] = timeline.open.at(digest);
      OpenFinding& open = found.emplace_back();
      finding.set_known(finding.known() || stored->summary.expected());
      *open.mutable_finding() = std::move(finding);
      open.set_first_build(first->build);
      open.set_last_build(last->build);
      *open.mutable_first_seen_time() = TimeUtil::MicrosecondsToTimestamp(first->created);
      open.set_report_id(stored->summary.report_id());
    }
  }
  std::ranges::stable_sort(found, {}, [](const OpenFinding& one) {
    return std::tuple(one.finding().known(), -ToMicros(one.first_seen_time()));
  });
  return found;
}

v1::Kernel::State StateOf(const CaseKernel& one) {
  if (one.open_count > 0) return v1::Kernel::STATE_FAILING;
  switch (one.kernel.search().outcome()) {
    case v1::Search::OUTCOME_PASSED:
    case v1::Search::OUTCOME_FAILED:  // All that it found was expected.
      return v1::Kernel::STATE_PASSED;
    case v1::Search::OUTCOME_UNFINISHED:
    case v1::Search::OUTCOME_ABORTED:
      return one.kernel.report().expected() ? v1::Kernel::STATE_INCONCLUSIVE
                                            : v1::Kernel::STATE_FAILING;
    default:
      return v1::Kernel::STATE_INCONCLUSIVE;
  }
}

}  // namespace

StatusOr<std::vector<CaseKernel>> KernelsOfCase(Database& database, const std::string& key) {
  ASSIGN_OR_RETURN(std::vector<SearchLine> lines, ReadLines(database, key));
  std::vector<CaseKernel> kernels;
  for (const auto& [device, timeline] : TimelinesOf(lines)) {
    ASSIGN_OR_RETURN(std::optional<SummedReport> latest,
                     ReportInRow(database, timeline.latest->id));
    // Retention has just deleted it, and so has raised the case's revision.
    if (!latest) continue;
    CaseKernel& one = kernels.emplace_back();
    one.informed = timeline.informed;
    *one.kernel.mutable_report() = std::move(latest->summary);
    one.kernel.mutable_report()->mutable_subject()->set_device(device);
    *one.kernel.mutable_search() = std::move(*latest->report.mutable_search());
    one.kernel.mutable_search()->clear_findings();
    ASSIGN_OR_RETURN(std::vector<OpenFinding> findings, OpenFindings(database, timeline));
    size_t bytes = 0;
    for (OpenFinding& open : findings) {
      ++(open.finding().known() ? one.known_count : one.open_count);
      bytes += open.ByteSizeLong();
      if (bytes <= kMaxFindingsBytes) *one.kernel.add_findings() = std::move(open);
    }
    one.kernel.set_state(StateOf(one));
  }
  return kernels;
}

}  // namespace precision
