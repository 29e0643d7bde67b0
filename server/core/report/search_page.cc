#include "server/core/report/search_page.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "server/core/base/numbers.h"
#include "server/core/report/search_text.h"

namespace precision {
namespace {

Html TrialLink(const ReportLinker& linker, const std::string& report_id, std::string_view text) {
  if (report_id.empty()) return {};
  return linker ? Html("<p>{}</p>", linker(report_id, text))
                : Html("<p>{}: <code>precision history show {}</code></p>", text, report_id);
}

const char* Meaning(v1::Search::Outcome outcome) {
  switch (outcome) {
    case v1::Search::OUTCOME_PASSED:
      return "The search passed";
    case v1::Search::OUTCOME_FAILED:
      return "The search failed";
    case v1::Search::OUTCOME_INCONCLUSIVE:
      return "The search was inconclusive: nothing failed, but an output of zeros would not have "
             "either";
    case v1::Search::OUTCOME_BAD_INPUT:
      return "The search had bad input, so the kernel was not judged";
    case v1::Search::OUTCOME_ABORTED:
      return "The search was aborted: its process died or was interrupted";
    default:
      return "The search is unfinished: it still runs, or its process was lost";
  }
}

Html OutcomeCard(const v1::Search& search, const ReportLinker& linker) {
  const v1::Search::Coverage& coverage = search.coverage();
  Html card("<h2>{}</h2>", Meaning(search.outcome()));
  if (!search.reason().empty()) card.Add(R"(<pre class="log">{}</pre>)", search.reason());
  card += Facts({{"How far it went", ReachText(coverage)},
                 {"How sharp it was", SharpnessText(coverage)},
                 {"Seed", std::to_string(search.seed())},
                 {"Seconds", search.elapsed_seconds() > 0 ? Brief(search.elapsed_seconds()) : ""}});
  if (!coverage.summary().empty()) card.Add("<p>{}</p>", coverage.summary());
  if (coverage.trials() > 0 && !coverage.complete())
    card.Add("<p>It did not run every trial, so it shows no earlier finding to be mended.</p>");
  card += TrialLink(linker, search.ordinary_report_id(), "The report of its ordinary trial");
  if (const Html last = HowToRepeat(search.last_command(), search.last_replay()); !last.empty())
    card.Add("<h3>The trial that was running</h3>{}", last);
  return Html(R"(<section class="card">{}</section>)", card);
}

Html FindingCard(const v1::Search::Finding& finding, const ReportLinker& linker) {
  Html body = HowToRepeat(finding.command(), finding.replay());
  if (!finding.message().empty()) body.Add(R"(<pre class="log">{}</pre>)", finding.message());
  body += TrialLink(linker, finding.report_id(), "The report of its smallest failing trial");
  return Html(
      R"(<details class="card"{}><summary><b>{}</b> <small>{}</small></summary>{}</details>)",
      finding.known() ? "" : " open", finding.condition(), finding.kind(), body);
}

}  // namespace

Html OutcomeBadge(v1::Search::Outcome outcome) {
  const bool no_verdict =
      outcome == v1::Search::OUTCOME_INCONCLUSIVE || outcome == v1::Search::OUTCOME_BAD_INPUT;
  return Html(R"(<span class="badge {}">{}</span>)",
              outcome == v1::Search::OUTCOME_PASSED ? "good"
              : no_verdict                          ? "warn"
                                                    : "bad",
              absl::AsciiStrToUpper(OutcomeWord(outcome)));
}

Html HowToRepeat(const std::string& command, const std::string& replay) {
  if (command.empty() && replay.empty()) return {};
  return Html(R"(<div class="repeat"><small>Repeat with</small> <code>{}</code></div>)",
              command.empty() ? "replay=" + JsonString(replay) : command)
      .WithBreaks();
}

Html SearchSections(const v1::Search& search, const ReportLinker& linker) {
  Html sections = OutcomeCard(search, linker);
  for (const bool known : {false, true}) {
    const int64_t count = std::ranges::count(search.findings(), known, &v1::Search::Finding::known);
    if (count == 0) continue;
    sections.Add("<h3>{}</h3>", Counted(count, known ? "known finding" : "finding"));
    for (const v1::Search::Finding& finding : search.findings()) {
      if (finding.known() == known) sections += FindingCard(finding, linker);
    }
  }
  return sections;
}

}  // namespace precision
