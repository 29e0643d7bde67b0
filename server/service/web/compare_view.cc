#include <algorithm>
#include <string>

#include "server/core/report/comparison_text.h"
#include "server/core/report/pictures.h"
#include "server/core/report/presentation.h"
#include "server/service/web/filters.h"
#include "server/service/web/views.h"

namespace precision {
namespace {

constexpr int kMaxRows = 500;

Html ReportLink(const std::string& id, const char* text) {
  return id.empty() ? Html()
                    : Html(R"(<span class="word">{}</span>)", Link("report", {{"id", id}}, text));
}

Html Lists(const v1::Comparison& comparison) {
  Html html;
  for (const ChangeList& list : ChangeLists(comparison)) {
    if (list.count == 0) continue;
    const int shown = std::min(list.changes.size(), kMaxRows);
    HtmlTable table({"Output", "What changed", "Reports", ""});
    for (int i = 0; i < shown; ++i) {
      const v1::Comparison::Change& change = list.changes[i];
      table.AddRow(ChangeName(change), ChangeNote(change),
                   ReportLink(change.base_report_id(), "base"),
                   ReportLink(change.head_report_id(), "head"));
    }
    Html body = table.Finish();
    if (shown < list.count)
      body.Add("<small>These are the first {}; filter to see the others.</small>", shown);
    html += Card(fmt::format("{}: {}", list.heading, list.count), body);
  }
  return html;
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
  return View{"Compare", lists.ok() ? *lists
                                    : Card("These cannot be compared",
                                           Html("<p>{}</p>", Message(lists.status())))};
}

}  // namespace precision
