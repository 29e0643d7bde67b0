#include "server/core/report/search_terminal.h"

#include <string_view>
#include <vector>

#include "server/core/base/escape.h"
#include "server/core/base/text.h"
#include "server/core/report/presentation.h"
#include "server/core/report/search_text.h"
#include "server/core/report/terminal.h"

namespace precision {
namespace {

// Nothing if the text is empty.
std::string Labelled(std::string_view label, std::string_view text) {
  return text.empty() ? "" : fmt::format("{}: {}\n", label, Printable(text));
}

std::string RepeatLine(std::string_view indent, const std::string& command,
                       const std::string& replay) {
  return Labelled(fmt::format("{}repeat with", indent),
                  !command.empty() || replay.empty() ? command : "replay=" + JsonString(replay));
}

std::string FindingHead(const v1::Search::Finding& finding, bool colour) {
  return fmt::format("  {} {}\n",
                     finding.known() ? Paint("known:", 33, colour) : Paint("finding:", 31, colour),
                     Printable(fmt::format("{} ({})", finding.condition(), finding.kind())));
}

// The trial that was running when the search ended, and the rest of a reason that has many lines.
std::string EndLines(const v1::Search& search) {
  const std::string_view reason = Trim(search.reason());
  const size_t end = reason.find('\n');
  const std::string repeat = RepeatLine("    ", search.last_command(), search.last_replay());
  return (end == std::string_view::npos ? "" : Quoted(reason.substr(end + 1))) +
         (repeat.empty() ? "" : "  its last trial:\n" + repeat);
}

std::string CoverageLines(const v1::Search::Coverage& coverage) {
  return Labelled("  reach", ReachText(coverage)) +
         Labelled("  sharpness", SharpnessText(coverage));
}

std::string KernelName(const v1::Subject& subject) {
  const std::string name = SubjectLine(subject);
  return (name.empty() ? "(unnamed)" : name) +
         (subject.branch().empty() ? "" : fmt::format(" (branch {})", subject.branch()));
}

}  // namespace

std::string SearchText(const v1::CheckReport& report, bool colour) {
  const v1::Search& search = report.search();
  std::string text = fmt::format("{} {}\n", PaintedVerdict(report.verdict(), colour),
                                 Printable(SearchHeadline(search))) +
                     EndLines(search);
  for (const bool known : {false, true}) {
    for (const v1::Search::Finding& finding : search.findings()) {
      if (finding.known() != known) continue;
      text += FindingHead(finding, colour) + Quoted(Trim(finding.message())) +
              RepeatLine("    ", finding.command(), finding.replay()) +
              Labelled("    its trial's report", finding.report_id());
    }
  }
  return text + CoverageLines(search.coverage()) +
         Labelled("  coverage", search.coverage().summary()) +
         Labelled("  the ordinary trial's report", search.ordinary_report_id());
}

std::string KernelText(const v1::Kernel& kernel, bool colour) {
  const v1::ReportSummary& report = kernel.report();
  const v1::Search& search = kernel.search();
  const std::string state = kernel.state() == v1::Kernel::STATE_PASSED ? Paint("PASSED", 32, colour)
                            : kernel.state() == v1::Kernel::STATE_INCONCLUSIVE
                                ? Paint("INCONCLUSIVE", 33, colour)
                                : Paint("FAILING", 31, colour);
  std::string text = fmt::format("{} {}\n", state, Printable(KernelName(report.subject())));
  // The other two outcomes say no more than the state and the findings do.
  if (search.outcome() != v1::Search::OUTCOME_PASSED &&
      search.outcome() != v1::Search::OUTCOME_FAILED)
    text += "  " + Printable(SearchHeadline(search)) + "\n" + EndLines(search);
  for (const v1::Kernel::OpenFinding& open : kernel.findings()) {
    const std::string time = TimeText(open.first_seen_time().seconds()) + " UTC";
    text += FindingHead(open.finding(), colour) +
            Labelled("    since",
                     open.first_build().empty()
                         ? time
                         : fmt::format("build {}, {}", ShortBuild(open.first_build()), time)) +
            RepeatLine("    ", open.finding().command(), open.finding().replay());
    if (open.report_id() != report.report_id())
      text += Labelled("    last seen in the report", open.report_id());
  }
  const std::string& build = report.subject().build();
  return text +
         Labelled("  last search",
                  fmt::format("{}{} UTC, report {}",
                              build.empty() ? "" : fmt::format("build {}, ", ShortBuild(build)),
                              TimeText(report.create_time().seconds()), report.report_id())) +
         CoverageLines(search.coverage());
}

}  // namespace precision
