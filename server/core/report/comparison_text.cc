#include "server/core/report/comparison_text.h"

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "server/core/base/escape.h"
#include "server/core/base/numbers.h"
#include "server/core/base/text.h"
#include "server/core/report/presentation.h"
#include "server/core/report/terminal.h"

namespace precision {
namespace {

using Change = v1::Comparison::Change;

constexpr int kTerminalRows = 50;
constexpr int kMarkdownRows = 20;
constexpr size_t kMarkdownCellBytes = 200;

std::string ShortSide(v1::Side side) {
  side.set_build(ShortBuild(side.build()));
  std::vector<std::string> others;
  for (const std::string& build : side.other_builds()) others.push_back(ShortBuild(build));
  return SideText(side) + (others.empty() ? "" : fmt::format(" (and {})", Join(others)));
}

// As code, in which Markdown, HTML and mentions mean nothing.
std::string Code(const std::string& text) {
  return "` " +
         absl::StrReplaceAll(Printable(Abbreviate(text, kMarkdownCellBytes)),
                             {{"`", "'"}, {"\\|", "\\ \\|"}, {"|", "\\|"}}) +
         " `";
}

// What a list makes of the findings in it, or nothing if they have no word of their own there.
std::string FindingWord(const ChangeList& list) {
  return list.name == "newly_failing" ? "new"
         : list.name == "better"      ? "mended"
         : list.name == "unchanged"   ? "unchanged"
                                      : "";
}

std::string RowNote(const ChangeList& list, const Change& change) {
  const char* const lead = !change.has_finding() || list.name == "better" ? ""
                           : change.finding().known()                     ? "known finding: "
                           : list.name == "newly_failing"                 ? "new finding: "
                                                                          : "";
  return lead + ChangeNote(change);
}

std::string Counts(const v1::Comparison& comparison) {
  std::vector<std::string> parts;
  for (const ChangeList& list : ChangeLists(comparison)) {
    if (list.count == 0) continue;
    const std::string noun = FindingWord(list) + " finding";
    if (list.name == "unchanged") {
      parts.push_back(Counted(list.count, noun));
      continue;
    }
    parts.push_back(fmt::format("{} {}", list.count, Lowercase(list.heading)));
    const int64_t findings = std::ranges::count_if(list.changes, &Change::has_finding);
    if (findings > 0 && !FindingWord(list).empty()) {
      parts.back() += fmt::format(" ({}{})", list.count > list.changes.size() ? "at least " : "",
                                  Counted(findings, noun));
    }
  }
  return fmt::format("{}; outputs in both: {}", parts.empty() ? "nothing changed" : Join(parts),
                     comparison.shared_count());
}

}  // namespace

std::vector<ChangeList> ChangeLists(const v1::Comparison& comparison) {
  std::vector<ChangeList> lists = {
      {"newly_failing", "Newly failing", comparison.newly_failing(), 0},
      {"worse", "Worse", comparison.worse(), 0},
      {"missing", "Missing", comparison.missing(), 0},
      {"loosened", "Loosened", comparison.loosened(), 0},
      {"better", "Better", comparison.better(), 0},
      {"unchanged", "Unchanged findings", comparison.unchanged(), 0},
      {"added", "Added", comparison.added(), 0},
      {"left_out", "Left out", comparison.left_out(), 0}};
  for (ChangeList& list : lists) {
    const auto found = comparison.counts().find(list.name);
    list.count = found != comparison.counts().end() ? found->second : list.changes.size();
  }
  return lists;
}

std::string ComparisonLine(const v1::Comparison& comparison) {
  return fmt::format("{} against {}: {}", ShortSide(comparison.head()),
                     ShortSide(comparison.base()), Counts(comparison));
}

std::string ChangeName(const v1::Comparison::Change& change) {
  std::vector<std::string> parts = {change.project(), change.op(), change.case_name(),
                                    change.device(),
                                    change.output() == "output" ? "" : change.output()};
  std::erase(parts, "");
  return (parts.empty() ? "(unnamed)" : Join(parts, " / ")) +
         (change.tensor().empty() ? "" : fmt::format(" ({})", change.tensor()));
}

std::string ChangeNote(const v1::Comparison::Change& change) {
  const std::string& condition = change.finding().condition();
  if (change.has_finding() && change.note().find(condition) == std::string::npos)
    return change.note().empty() ? condition : fmt::format("{}: {}", change.note(), condition);
  return change.has_ratio() ? fmt::format("{} ({})", change.note(), RiseText(change.ratio()))
                            : change.note();
}

std::string ComparisonText(const v1::Comparison& comparison, bool colour) {
  std::string text = fmt::format("{} {}\n", PaintedVerdict(comparison.verdict(), colour),
                                 Printable(ComparisonLine(comparison)));
  for (const ChangeList& list : ChangeLists(comparison)) {
    if (list.count == 0) continue;
    const int shown = std::min(list.changes.size(), kTerminalRows);
    TextTable table({list.heading, "", "report"});
    for (int i = 0; i < shown; ++i) {
      const v1::Comparison::Change& change = list.changes[i];
      table.AddRow(
          {"  " + ChangeName(change), RowNote(list, change),
           change.head_report_id().empty() ? change.base_report_id() : change.head_report_id()});
    }
    text += "\n" + table.Render();
    if (shown < list.count) text += fmt::format("  and {} more; see --json\n", list.count - shown);
    for (int i = 0; i < shown; ++i) {
      const std::string& command = list.changes[i].finding().command();
      if (list.name == "newly_failing" && !command.empty())
        text += "  repeat with: " + Printable(command) + "\n";
    }
  }
  return text;
}

std::string ComparisonMarkdown(const v1::Comparison& comparison) {
  std::string text = fmt::format(
      "### Precision: {}\n\n{} against {}: {}.\n", VerdictWord(comparison.verdict()),
      Code(ShortSide(comparison.head())), Code(ShortSide(comparison.base())), Counts(comparison));
  for (const ChangeList& list : ChangeLists(comparison)) {
    if (list.count == 0) continue;
    const int shown = std::min(list.changes.size(), kMarkdownRows);
    text += fmt::format("\n| {} | |\n| --- | --- |\n", list.heading);
    for (int i = 0; i < shown; ++i)
      text += fmt::format("| {} | {} |\n", Code(ChangeName(list.changes[i])),
                          Code(RowNote(list, list.changes[i])));
    if (shown < list.count) text += fmt::format("| and {} more | |\n", list.count - shown);
  }
  return text;
}

}  // namespace precision
