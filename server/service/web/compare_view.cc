#include <algorithm>
#include <string>

#include "server/core/report/comparison_text.h"
#include "server/core/report/pictures.h"
#include "server/core/report/presentation.h"
#include "server/core/report/search_page.h"
#include "server/service/web/filters.h"
#include "server/service/web/nothing_found.h"
#include "server/service/web/views.h"

namespace precision {
namespace {

constexpr int kMaxRows = 500;

Html SideLink(const std::string& id, const char* text) {
  return id.empty() ? Html() : Html(R"(<span class="word">{}</span>)", ReportLink(id, text));
}

// What it means for a finding to be in one of the gate's lists.
Html FindingLabel(const ChangeList& list, const v1::Search::Finding& finding) {
  if (list.name == "better") return Html(R"(<b class="good">Mended finding</b>)");
  if (list.name == "newly_failing") return Html(R"(<b class="bad">New finding</b>)");
  return Html("<b>{}</b>", finding.known()            ? "Known finding"
                           : list.name == "unchanged" ? "Unchanged finding"
                                                      : "Finding");
}

Html WhatChanged(const ChangeList& list, const v1::Comparison::Change& change) {
  if (!change.has_finding()) return Html::Text(ChangeNote(change));
  const v1::Search::Finding& finding = change.finding();
  // A note may go on after the condition, or say why the finding was left out.
  const std::string& note = change.note();
  const std::string why = list.name == "left_out" ? " (" + note + ")"
                          : note.starts_with(finding.condition())
                              ? note.substr(finding.condition().size())
                              : "";
  return Html("{}: {}{}{}", FindingLabel(list, finding), finding.condition(), why,
              HowToRepeat(finding.command(), finding.replay()));
}

Html Lists(const v1::Comparison& comparison) {
  Html counts;
  Html html;
  for (const ChangeList& list : ChangeLists(comparison)) {
    if (list.count == 0) continue;
    const int shown = std::min(list.changes.size(), kMaxRows);
    HtmlTable table({"Case", "What changed", "Reports"});
    for (int i = 0; i < shown; ++i) {
      const v1::Comparison::Change& change = list.changes[i];
      table.AddRow(ChangeName(change), WhatChanged(list, change),
                   Html("{} {}", SideLink(change.base_report_id(), "base"),
                        SideLink(change.head_report_id(), "head")));
    }
    Html body = table.Finish();
    if (shown < list.count)
      body.Add("<small>These are the first {}; filter to see the others.</small>", shown);
    counts += Count(list.heading, list.count, "#" + list.name);
    html.Add(R"(<div id="{}">{}</div>)", list.name,
             Card(fmt::format("{}: {}", list.heading, list.count), body));
  }
  return html.empty() ? html : CountsCard(counts) += html;
}

// A side that took outputs from several builds is held to them by the time alone.
std::string Pinned(v1::Side side) {
  if (!side.other_builds().empty()) side.clear_build();
  return SideText(side);
}

StatusOr<Html> Compared(const CallerHistory& history, const Query& query) {
  v1::CompareRequest request;
  ASSIGN_OR_RETURN(*request.mutable_base(), ParseSide(Param(query, "base")));
  ASSIGN_OR_RETURN(*request.mutable_head(), ParseSide(Param(query, "head")));
  v1::ReportFilter& filter = *request.mutable_filter();
  ASSIGN_OR_RETURN(filter, ReportFilterOf(query));
  const int64_t until = std::min(absl::ToUnixMicros(absl::Now()),
                                 filter.has_until() ? ToMicros(filter.until()) : INT64_MAX);
  ASSIGN_OR_RETURN(const v1::Comparison comparison, history.Compare(request));
  const Query pinned =
      With(query, {{"base", Pinned(comparison.base())},
                   {"head", Pinned(comparison.head())},
                   {"days", ""},
                   {"since", filter.has_since() ? AddressTime(ToMicros(filter.since())) : ""},
                   {"until", AddressTime(until)}});
  return Html("<h1>{} {}</h1><p>{} <small>Later checks do not change what it shows.</small></p>{}",
              Badge(comparison.verdict()), ComparisonLine(comparison),
              Link("compare", pinned, "A link to share, pinned to these builds."),
              Lists(comparison));
}

}  // namespace

StatusOr<View> CompareView(const Visit& visit, const Query& query) {
  if (Param(query, "base").empty() || Param(query, "head").empty()) {
    return View{"Compare",
                Card("Compare two sets of reports",
                     Html("<p>Name each side as <code>run=ID</code>, <code>build=REV</code>, "
                          "<code>branch=NAME</code> or <code>device=NAME</code>. A branch or "
                          "device stands for its latest build.</p>"))};
  }
  const StatusOr<Html> lists = Compared(visit.history, query);
  if (!IsBadInput(lists.status())) RETURN_IF_ERROR(lists.status());
  if (lists.ok()) return View{"Compare", *lists};
  ASSIGN_OR_RETURN(const Html why, WhyNothingMatches(visit, query));
  return View{"Compare",
              Card("These cannot be compared", Html("<p>{}</p>", Message(lists.status()))) += why};
}

}  // namespace precision
