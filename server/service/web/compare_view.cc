#include <algorithm>
#include <string>
#include <utility>

#include "server/core/report/comparison_text.h"
#include "server/core/report/figures.h"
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
  Html html("<h1>{} {}</h1>", Badge(comparison.verdict()), ComparisonLine(comparison));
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

StatusOr<Html> Compared(const History::Reader& history, const Query& query) {
  v1::CompareRequest request;
  ASSIGN_OR_RETURN(*request.mutable_base(), ParseSide(Param(query, "base")));
  ASSIGN_OR_RETURN(*request.mutable_head(), ParseSide(Param(query, "head")));
  ASSIGN_OR_RETURN(*request.mutable_filter(), ReportFilterOf(query));
  ASSIGN_OR_RETURN(const v1::Comparison comparison, history.Compare(request));
  return Lists(comparison);
}

}  // namespace

StatusOr<View> CompareView(const History::Reader& history, const Query& query) {
  Html sides;
  for (const auto& [name, example] : {std::pair("base", "branch=main"), {"head", "run=ID"}}) {
    sides.Add(R"(<label>{}<input class="wide" name="{}" value="{}" placeholder="{}"></label>)",
              Capitalised(name), name, Param(query, name), example);
  }
  ASSIGN_OR_RETURN(Html body, FilterForm(history, query, {}, sides));
  if (Param(query, "base").empty() || Param(query, "head").empty()) {
    return View{
        "Compare",
        body += Card("Compare two sets of reports",
                     Html("<p>Name each side as <code>run=ID</code>, <code>build=REV</code>, "
                          "<code>branch=NAME</code> or <code>device=NAME</code>. A branch or "
                          "device stands for its latest build.</p>"))};
  }
  // The form stays, so that a slip can be mended.
  const StatusOr<Html> lists = Compared(history, query);
  if (!IsBadInput(lists.status())) RETURN_IF_ERROR(lists.status());
  return View{"Compare", body += lists.ok() ? *lists
                                            : Card("These cannot be compared",
                                                   Html("<p>{}</p>", Message(lists.status())))};
}

}  // namespace precision
