#include "server/service/comparison/search_runs.h"

#include <algorithm>
#include <utility>

#include "server/core/base/escape.h"
#include "server/core/check/report_size.h"
#include "server/core/report/search_text.h"
#include "server/service/records/record.h"

namespace precision {
namespace {

using Finding = v1::Search::Finding;
using enum GrowingLists::Kind;

// One entry must not take the room of a whole list. The report still has what is left out.
Finding Shortened(Finding finding) {
  constexpr size_t kMaxBytes = 32 << 10;
  finding.clear_message();
  finding.set_condition(Abbreviate(finding.condition(), kMaxErrorBytes));
  if (finding.ByteSizeLong() > kMaxBytes) finding.clear_command(), finding.clear_replay();
  return finding;
}

// A search stays away from what it has found, so it may have hidden `old` behind a wider finding.
bool MayCover(const Finding& wider, const Finding& old) {
  return std::ranges::all_of(wider.depends_on(), [&](const std::string& draw) {
    return std::ranges::count(old.depends_on(), draw) > 0;
  });
}

const Witness* Counterpart(const SearchRuns::Found& found, const SearchRuns* base,
                           const std::vector<const Witness*>& unkeyed) {
  if (base != nullptr && base->Find(found.finding.key()) != nullptr)
    return base->Find(found.finding.key());
  // Release 3's line goes on with the evidence.
  const auto same = std::ranges::find_if(unkeyed, [&](const Witness* old) {
    const std::string_view line = old->summary;
    const std::string_view rest = line.substr(std::min(found.summary.size(), line.size()));
    return line.starts_with(found.summary) &&
           (rest.empty() || rest == "." || rest.starts_with(": it ") ||
            rest.starts_with(", and needs nothing"));
  });
  return same != unkeyed.end() ? *same : nullptr;
}

}  // namespace

void SearchRuns::Add(const v1::CheckReport& report, bool stale) {
  const v1::Search& search = report.search();
  if (latest.report_id.empty()) is_stale = stale;
  const bool fills_in = stale && !is_stale;
  if (fills_in && conclusive) return;
  for (const Finding& finding : search.findings()) {
    Found one{{}, Shortened(finding)};
    static_cast<Witness&>(one) = Witness::Of(report, one.finding.condition());
    one.finding.set_known(finding.known() || report.expected());
    const auto same = std::ranges::find(found, finding.key(),
                                        [](const Found& other) { return other.finding.key(); });
    if (same == found.end()) {
      found.push_back(std::move(one));
    } else if (!fills_in && (same->finding.known() || !one.finding.known())) {
      *same = std::move(one);
    }
  }
  if (fills_in) return;
  latest = Witness::Of(report, Abbreviate(SearchHeadline(search), kMaxErrorBytes));
  conclusive = conclusive || IsConclusive(search);
  raised = raised || report.verdict() != v1::VERDICT_PASS;
  expected = expected || report.expected();
  if (report.verdict() == v1::VERDICT_PASS || search.outcome() == v1::Search::OUTCOME_FAILED)
    return;
  if (!cuts.contains(search.outcome()) || !report.expected())
    cuts[search.outcome()] = {latest, report.expected()};
}

const SearchRuns::Found* SearchRuns::Find(const std::string& key) const {
  const auto same =
      std::ranges::find_if(found, [&](const Found& one) { return one.finding.key() == key; });
  return same != found.end() ? &*same : nullptr;
}

std::vector<ListEntry> SearchChanges(const SearchRuns* base, const SearchRuns& head,
                                     const std::vector<const Witness*>& unkeyed) {
  const Witness* const before = base != nullptr ? &base->latest : nullptr;
  std::vector<ListEntry> entries;
  std::vector<const Finding*> brought;
  for (const SearchRuns::Found& found : head.found) {
    if (const Witness* const old = Counterpart(found, base, unkeyed)) {
      const char* const doubt =
          head.conclusive ? "" : " (the search ended early, and may hide more)";
      entries.push_back({kUnchanged, old, &found, found.summary + doubt, &found.finding});
      continue;
    }
    entries.push_back({found.finding.known() ? kAdded : kNewlyFailing, before, &found,
                       found.summary, &found.finding});
    brought.push_back(&found.finding);
  }
  for (const auto& [outcome, cut] : head.cuts) {
    // An unfinished base may still be running, and then pass.
    const bool is_old = base != nullptr && base->cuts.contains(outcome) &&
                        outcome != v1::Search::OUTCOME_UNFINISHED;
    if (!cut.expected)
      entries.push_back({is_old ? kUnchanged : kNewlyFailing, before, &cut, cut.summary});
  }
  if (base == nullptr) return entries;
  for (const SearchRuns::Found& old : base->found) {
    const auto covers = [&](const Finding* one) { return MayCover(*one, old.finding); };
    if (head.conclusive && head.Find(old.finding.key()) == nullptr &&
        std::ranges::none_of(brought, covers))
      entries.push_back({kBetter, &old, &head.latest, "mended: " + old.summary, &old.finding});
  }
  if (!head.raised && !base->cuts.empty()) {
    const Witness& cut = base->cuts.begin()->second;
    entries.push_back({kBetter, &cut, &head.latest, "it passes; in the base: " + cut.summary});
  }
  return entries;
}

}  // namespace precision
