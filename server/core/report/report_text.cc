// A report as the text that every client prints.
#include <algorithm>
#include <numeric>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "precision/report.h"
#include "server/core/base/escape.h"
#include "server/core/base/numbers.h"
#include "server/core/base/text.h"
#include "server/core/base/wording.h"
#include "server/core/report/curve.h"
#include "server/core/report/presentation.h"
#include "server/core/report/report_page.h"
#include "server/core/report/search_terminal.h"
#include "server/core/report/terminal.h"
#include "server/core/tensor/shape.h"

namespace precision {
namespace {

constexpr int kOffendersPerRule = 3;
constexpr int kPartsPerRule = 5;
constexpr int kMapRows = 16;
constexpr size_t kDetailedFailures = 3;
constexpr size_t kListedPasses = 20;

std::string FindingLines(const v1::Finding& finding, bool colour) {
  const bool broken = finding.outcome() == v1::Finding::OUTCOME_VIOLATED;
  std::string text = fmt::format("  {} {}",
                                 Paint(broken            ? "broken:"
                                       : finding.blind() ? "warning:"
                                                         : "note:",
                                       broken ? 31 : 33, colour),
                                 Printable(finding.rule()));
  if (finding.has_observed() && finding.has_limit()) {
    const auto [observed, limit] = BriefApart(finding.observed(), finding.limit());
    text += fmt::format(" = {}, limit {}", observed, limit);
  }
  if (!finding.note().empty()) text += "\n    " + Printable(finding.note());
  for (int i = 0; i < std::min(finding.parts_size(), kPartsPerRule); ++i)
    text += "\n    " + Printable(PartText(finding, finding.parts(i)));
  return text + "\n";
}

std::string ErrorsLine(std::string_view label, const v1::ErrorStats& stats) {
  if (!stats.has_rmse()) return "";
  const std::string relative =
      stats.has_max_rel_error() ? ", max rel " + BriefError(stats.max_rel_error()) : "";
  return fmt::format("  {}: max abs {}{}, rmse {}\n", label, BriefError(stats.max_abs_error()),
                     relative, BriefError(stats.rmse()));
}

std::string ElementLines(const v1::PrecisionResult& result) {
  const std::vector<ListedElement> elements = ListedElements(result, kOffendersPerRule);
  if (elements.empty()) return "";
  TextTable table(
      {"", "element", "actual", "golden", "error", result.has_baseline() ? "baseline" : ""});
  for (const auto& [why, place, actual, golden, baseline, error] : elements) {
    table.AddRow({why, place, actual, golden, error, baseline});
  }
  return table.Render("  ");
}

std::string Shade(int64_t count, int64_t most, bool colour) {
  return Paint(std::string_view(".:+#").substr(DivideUp(3 * count, most), 1), 31,
               colour && count > 0);
}

std::string HeatMapLines(const v1::Diagnosis::HeatMap& map, bool colour) {
  if (map.counts_size() < 2 || map.counts_size() != map.rows() * map.columns()) return "";
  const auto merged = static_cast<int>(DivideUp(map.rows(), kMapRows));
  const auto rows = static_cast<int>(DivideUp(map.rows(), merged));
  std::vector<int64_t> counts(size_t{1} * rows * map.columns());
  for (int i = 0; i < map.counts_size(); ++i) {
    counts[i / map.columns() / merged * map.columns() + i % map.columns()] += map.counts(i);
  }
  const int64_t most = std::max<int64_t>(std::ranges::max(counts), 1);
  const int64_t height = merged * map.cell_height();
  std::string text = fmt::format(
      "    {}axis {} across; a character is {}, from . (none) to # ({})\n",
      map.has_row_axis() ? fmt::format("axis {} down, ", map.row_axis()) : "", map.column_axis(),
      height * map.cell_width() == 1 ? "one element"
                                     : fmt::format("{} x {} elements", height, map.cell_width()),
      most);
  const size_t margin = std::to_string((rows - 1) * height).size();
  for (int row = 0; row < rows; ++row) {
    text += fmt::format("    {:>{}} ", row * height, margin);
    for (int column = 0; column < map.columns(); ++column) {
      const int64_t count = counts[row * map.columns() + column];
      text += Shade(count, most, colour);
    }
    text += "\n";
  }
  return text;
}

// How far the counts are from even: 0 if they are, and near 1 if a few bins hold them all.
double Unevenness(const google::protobuf::RepeatedField<int64_t>& counts) {
  const auto total = static_cast<double>(std::reduce(counts.begin(), counts.end()));
  double distance = 0;
  for (const int64_t count : counts)
    distance += std::abs(static_cast<double>(count) / total - 1.0 / counts.size());
  return distance / 2;
}

// The heat map sums over the leading axes, so one of those is shown too if it tells more.
std::string WhereLines(const v1::Diagnosis& diagnosis, bool colour) {
  constexpr double kTelling = 0.1;
  const v1::Diagnosis::HeatMap& map = diagnosis.heat_map();
  double in_plane = 0;
  double best = kTelling;
  int telling = -1;
  for (int axis = 0; axis < diagnosis.axes_size(); ++axis) {
    const double score = Unevenness(diagnosis.axes(axis).counts());
    if (axis == map.column_axis() || (map.has_row_axis() && axis == map.row_axis())) {
      in_plane = std::max(in_plane, score);
    } else if (score > best) {
      best = score;
      telling = axis;
    }
  }
  if (telling < 0) return HeatMapLines(map, colour);
  const v1::Diagnosis::Axis& axis = diagnosis.axes(telling);
  const int64_t most = std::ranges::max(axis.counts());
  std::string text = fmt::format(
      "    axis {} across; a character is {}, from . (none) to # ({})\n    0 ", telling,
      axis.bin_size() == 1 ? "one index" : fmt::format("{} indices", axis.bin_size()), most);
  for (const int64_t count : axis.counts()) text += Shade(count, most, colour);
  return text + "\n" + (in_plane > kTelling ? HeatMapLines(map, colour) : "");
}

std::string Findings(const v1::PrecisionResult& result, v1::Finding::Outcome outcome, bool colour) {
  std::string text;
  for (const v1::Finding& finding : result.findings()) {
    if (finding.outcome() == outcome) text += FindingLines(finding, colour);
  }
  return text;
}

std::string LogLines(std::string_view log) {
  return log.empty() ? "" : "  the end of its log:\n" + Quoted(log);
}

std::string ResultLines(const v1::PrecisionResult& result, bool colour) {
  const std::string type = TypeText(result);
  std::string text = fmt::format(
      "{} {}{}: {}\n", PaintedVerdict(result.verdict(), colour), Printable(result.output()),
      type.empty() ? "" : " (" + Printable(type) + ")", Printable(result.summary()));
  if (!result.policy_entry().empty())
    text += "  policy entry: " + Printable(result.policy_entry()) + "\n";
  text += Findings(result, v1::Finding::OUTCOME_VIOLATED, colour) + LogLines(result.crash_log());
  const v1::Diagnosis& diagnosis = result.diagnosis();
  for (const auto& cause : diagnosis.causes()) {
    text += fmt::format("  {} {}\n    {}\n", Paint("likely cause:", 36, colour),
                        Printable(cause.kind()), Printable(cause.evidence()));
  }
  text += Findings(result, v1::Finding::OUTCOME_ADVISORY, colour);
  if (result.has_joining()) text += "  joined: " + Printable(JoiningLine(result)) + "\n";
  if (result.hidden_count() > 0)
    text += fmt::format("  mask: {} compared, {} hidden\n",
                        Counted(result.element_count(), "element"), result.hidden_count());
  for (const v1::Finding& finding : result.findings()) {
    // A figure that is only reported.
    if (finding.has_observed() && !finding.has_limit())
      text += fmt::format("  {}: {}\n", Printable(finding.rule()), Brief(finding.observed()));
  }
  text += ErrorsLine("errors", result.actual()) + ErrorsLine("baseline errors", result.baseline());
  if (result.verdict() == v1::VERDICT_PASS) return text;
  text += ElementLines(result);
  if (diagnosis.has_bounding_box()) {
    text += fmt::format("  where: {} within {}\n", diagnosis.mismatch_count(),
                        BoxText(diagnosis.bounding_box()));
    if (diagnosis.mismatch_count() > 1) text += WhereLines(diagnosis, colour);
  }
  return text;
}

// With its warnings.
std::string AdvisoryNames(const v1::PrecisionResult& result) {
  std::vector<std::string> names;
  for (const v1::Finding& finding : result.findings()) {
    if (finding.outcome() == v1::Finding::OUTCOME_ADVISORY && !finding.blind())
      names.push_back(finding.rule());
  }
  return WarningNames(result) + (names.empty() ? "" : " (note: " + Join(names) + ")");
}

std::string ModelLines(const v1::CheckReport& report, bool colour) {
  std::string text = fmt::format("{} {}\n", PaintedVerdict(report.verdict(), colour),
                                 Printable(DivergenceLine(report)));
  for (const std::string& line : DivergenceDetails(report)) text += "  " + Printable(line) + "\n";
  const std::vector<const v1::PrecisionResult*> broken = Divergences(report);
  for (size_t i = 0; i < broken.size(); ++i) {
    text += i < kDetailedFailures
                ? "\n" + ResultLines(*broken[i], colour)
                : fmt::format("{}{} {}: {}\n", i == kDetailedFailures ? "\n" : "",
                              PaintedVerdict(v1::VERDICT_FAIL, colour),
                              Printable(broken[i]->output()), Printable(broken[i]->summary()));
  }
  text += "\n" + CurveLines(report.curve(), colour);
  std::vector<std::string> lines = UnpartneredLines(report, kListedPasses);
  std::set<std::string> noted;
  size_t errors = 0;
  for (const v1::PrecisionResult& result : report.results()) {
    if (result.verdict() == v1::VERDICT_ERROR && ++errors <= kListedPasses)
      lines.push_back(result.output() + ": " + result.summary());
    for (const v1::Finding& finding : result.findings()) {
      if (finding.outcome() != v1::Finding::OUTCOME_ADVISORY || finding.rule() == "unexpected" ||
          !noted.insert(finding.rule()).second)
        continue;
      lines.push_back(fmt::format("{}: {}, first at {}: {}", finding.blind() ? "warning" : "note",
                                  finding.rule(), result.output(), finding.note()));
    }
  }
  if (errors > kListedPasses)
    lines.push_back(fmt::format("and {} more with bad input", errors - kListedPasses));
  for (const std::string& line : lines) text += Printable(line) + "\n";
  return text;
}

std::string SeveralResults(const v1::CheckReport& report, bool colour) {
  const std::vector<const v1::PrecisionResult*> results = WorstFirst(report);
  const size_t failures = std::ranges::count_if(
      results, [](const auto* one) { return one->verdict() != v1::VERDICT_PASS; });
  TextTable table({"", "output", "tensor", "summary"});
  size_t hidden = 0;
  for (size_t i = 0; i < results.size(); ++i) {
    const v1::PrecisionResult& result = *results[i];
    const std::string notes = AdvisoryNames(result);
    if (i >= failures + kListedPasses && notes.empty()) {
      ++hidden;
      continue;
    }
    table.AddRow({VerdictWord(result.verdict()), result.output(), TypeText(result),
                  result.summary() + notes},
                 result.verdict());
  }
  const size_t errors =
      std::ranges::count(report.results(), v1::VERDICT_ERROR, &v1::PrecisionResult::verdict);
  std::string text = fmt::format(
      "{} {} of {} outputs failed{}\n", PaintedVerdict(report.verdict(), colour), failures - errors,
      results.size(), errors > 0 ? fmt::format(", and {} had bad input", errors) : "");
  text += table.Render("  ", colour);
  if (hidden > 0)
    text += fmt::format("  and {} more {}\n", hidden, hidden == 1 ? "pass" : "passes");
  for (size_t i = errors; i < std::min(failures, errors + kDetailedFailures); ++i)
    text += "\n" + ResultLines(*results[i], colour);
  return text;
}

}  // namespace

std::string ReportText(const v1::CheckReport& report, bool colour) {
  const std::string subject = SubjectLine(report.subject());
  std::string text = subject.empty() ? "" : Printable(subject) + "\n";
  for (const std::string& line : SearchLines(report.subject())) text += Printable(line) + "\n";
  if (report.has_search()) {
    text += SearchText(report, colour);
  } else if (report.results().empty()) {
    text += fmt::format("{} {}\n", PaintedVerdict(report.verdict(), colour),
                        Printable(ReportLine(report)));
  } else if (report.curve().outputs_size() > 1) {
    text += ModelLines(report, colour);
  } else {
    text += report.results_size() == 1 ? ResultLines(report.results(0), colour)
                                       : SeveralResults(report, colour);
  }
  if (report.expected()) text += "note: its test expected it not to pass\n";
  for (const std::string& note : report.notes()) text += "note: " + Printable(note) + "\n";
  return text;
}

std::vector<std::string> ReportWarnings(const v1::CheckReport& report) {
  std::vector<std::string> lines;
  for (const v1::PrecisionResult& result : report.results()) {
    for (const std::string& warning : Warnings(result))
      lines.push_back(Printable(result.output() + ": " + warning));
  }
  return lines;
}

std::string ReportHtml(const v1::CheckReport& report) {
  return Html("<main>{}</main>", ReportArticle(report))
      .Document(VerdictWord(report.verdict()) + " " + SubjectLine(report.subject()));
}

}  // namespace precision
