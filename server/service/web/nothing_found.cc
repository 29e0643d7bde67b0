#include "server/service/web/nothing_found.h"

#include <absl/strings/str_replace.h>

#include <algorithm>

#include "server/core/base/escape.h"
#include "server/service/web/filters.h"

namespace precision {
namespace {

StatusOr<bool> AnyCheckMatches(const CallerHistory& history, const Query& query) {
  v1::ListReportsRequest request;
  ASSIGN_OR_RETURN(*request.mutable_filter(), ReportFilterOf(query));
  request.mutable_filter()->clear_verdicts();
  ASSIGN_OR_RETURN(const int64_t count, history.Read(CountReports, request, int64_t{1}));
  return count > 0;
}

// A confined token's checks must name one of its projects.
std::string ProjectFlag(const Principal& who) {
  if (!who.confined()) return "";
  const auto plain = std::ranges::find_if(who.projects, [](const std::string& pattern) {
    return pattern.find_first_of("*?") == std::string::npos;
  });
  return " --project=" +
         ShellWord(plain != who.projects.end()
                       ? *plain
                       : absl::StrReplaceAll(who.projects[0], {{"*", "example"}, {"?", "x"}}));
}

Html FirstCheckCard(const Visit& visit) {
  const Principal& who = visit.history.who();
  return Card("No checks here yet",
              Html("<p>Submit one{}:</p><p><code>precision check ACTUAL GOLDEN {}{} --op matmul "
                   "--build REV</code></p>",
                   who.name.empty() ? "" : ", with a token that may submit in PRECISION_TOKEN",
                   visit.server_flags, ProjectFlag(who)));
}

// A line for each name that no check has, even with no other filter.
StatusOr<Html> UnknownNames(const CallerHistory& history, const std::vector<NameFilter>& names) {
  ASSIGN_OR_RETURN(Suggestions recent, history.Read(RecentNames));
  Html lines;
  for (const auto& [field, text, in_part, alone] : names) {
    if (field == "project" && text != kUnnamed && !history.who().Has(text)) {
      lines.Add("<p>Your token does not have the project <b>{}</b>.</p>", text);
      continue;
    }
    if (recent[field].contains(text)) continue;
    ASSIGN_OR_RETURN(const bool known, AnyCheckMatches(history, alone));
    if (known) continue;
    lines +=
        in_part ? Html("<p>No check has <b>{}</b> in its {}.</p>", text, field)
                : Html("<p>No check has the {} <b>{}</b>. It must match in full.</p>", field, text);
  }
  return lines;
}

}  // namespace

StatusOr<Html> WhyNothingMatches(const Visit& visit, const Query& query) {
  const CallerHistory& history = visit.history;
  ASSIGN_OR_RETURN(const bool any, AnyCheckMatches(history, query));
  if (any) return Html();
  const std::vector<NameFilter> names = NameFilters(query);
  ASSIGN_OR_RETURN(Html why, UnknownNames(history, names));
  if (why.empty()) {
    ASSIGN_OR_RETURN(const bool at_another_time, AnyCheckMatches(history, Timeless(query)));
    if (!at_another_time && names.empty()) return FirstCheckCard(visit);
    why = at_another_time ? Html("<p>There are such checks, but none in this time.</p>")
                          : Html("<p>Each of these names is known, but no check has them all.</p>");
  }
  return Html(R"(<section class="card"><h2 class="warn">No check matches</h2>{}</section>)", why);
}

}  // namespace precision
