// The Python client prints the same text, and a test compares the two.
#include "precision/report.h"

#include <algorithm>

#include "client/cpp/terminal.h"
#include "server/pages/presentation.h"
#include "server/pages/report_page.h"
#include "server/tensor/shape.h"

namespace precision {
namespace {

constexpr int kOffendersPerRule = 3;
constexpr int kMapRows = 16;
constexpr size_t kDetailedFailures = 3;
constexpr size_t kListedPasses = 20;

std::string FindingLines(const v1::Finding& finding, bool colour) {
  const bool broken = finding.outcome() == v1::Finding::OUTCOME_VIOLATED;
  std::string text =
      fmt::format("  {} {}", Paint(broken ? "broken:" : "note:", broken ? 31 : 33, colour),
                  Printable(finding.rule()));
  if (finding.has_observed() && finding.has_limit()) {
    text += fmt::format(" = {}, limit {}", Brief(finding.observed()), Brief(finding.limit()));
  }
  if (!finding.note().empty()) text += "\n    " + Printable(finding.note());
  return text + "\n";
}

std::string ErrorsLine(std::string_view label, const v1::ErrorStats& stats) {
  if (!stats.has_rmse()) return "";
  const std::string relative =
      stats.has_max_rel_error() ? ", max rel " + Brief(stats.max_rel_error()) : "";
  return fmt::format("  {}: max abs {}{}, rmse {}\n", label, Brief(stats.max_abs_error()), relative,
                     Brief(stats.rmse()));
}

std::string ElementLines(const v1::PrecisionResult& result) {
  const std::vector<ListedElement> elements = ListedElements(result, kOffendersPerRule);
  if (elements.empty()) return "";
  TextTable table(
      {"", "element", "actual", "golden", "error", result.has_baseline() ? "baseline" : ""});
  for (const auto& [why, place, sample, error] : elements) {
    table.AddRow({why, place, sample->actual(), sample->golden(), error, sample->baseline()});
  }
  return table.Render("  ");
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
      "    {}axis {} across; a character is {} x {} elements, from . (none) to # ({})\n",
      map.has_row_axis() ? fmt::format("axis {} down, ", map.row_axis()) : "", map.column_axis(),
      height, map.cell_width(), most);
  const size_t margin = std::to_string((rows - 1) * height).size();
  for (int row = 0; row < rows; ++row) {
    text += fmt::format("    {:>{}} ", row * height, margin);
    for (int column = 0; column < map.columns(); ++column) {
      const int64_t count = counts[row * map.columns() + column];
      text += Paint(std::string_view(".:+#").substr(DivideUp(3 * count, most), 1), 31,
                    colour && count > 0);
    }
    text += "\n";
  }
  return text;
}

std::string Findings(const v1::PrecisionResult& result, v1::Finding::Outcome outcome, bool colour) {
  std::string text;
  for (const v1::Finding& finding : result.findings()) {
    if (finding.outcome() == outcome) text += FindingLines(finding, colour);
  }
  return text;
}

std::string ResultLines(const v1::PrecisionResult& result, bool colour) {
  const std::string type = TypeText(result);
  std::string text = fmt::format(
      "{} {}{}: {}\n", PaintedVerdict(result.verdict(), colour), Printable(result.output()),
      type.empty() ? "" : " (" + Printable(type) + ")", Printable(result.summary()));
  if (!result.policy_entry().empty())
    text += "  policy entry: " + Printable(result.policy_entry()) + "\n";
  text += Findings(result, v1::Finding::OUTCOME_VIOLATED, colour);
  const v1::Diagnosis& diagnosis = result.diagnosis();
  for (const auto& cause : diagnosis.causes()) {
    text += fmt::format("  {} {}\n    {}\n", Paint("likely cause:", 36, colour),
                        Printable(cause.kind()), Printable(cause.evidence()));
  }
  text += Findings(result, v1::Finding::OUTCOME_ADVISORY, colour);
  text += ErrorsLine("errors", result.actual()) + ErrorsLine("baseline errors", result.baseline());
  if (result.verdict() == v1::VERDICT_PASS) return text;
  text += ElementLines(result);
  if (diagnosis.has_bounding_box()) {
    text += fmt::format("  where: {} within {}\n", diagnosis.mismatch_count(),
                        BoxText(diagnosis.bounding_box()));
    if (diagnosis.mismatch_count() > 1) text += HeatMapLines(diagnosis.heat_map(), colour);
  }
  return text;
}

std::string AdvisoryNames(const v1::PrecisionResult& result) {
  std::vector<std::string> names;
  for (const v1::Finding& finding : result.findings()) {
    if (finding.outcome() == v1::Finding::OUTCOME_ADVISORY) names.push_back(finding.rule());
  }
  return names.empty() ? "" : " (note: " + Join(names) + ")";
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
  std::string text =
      fmt::format("{} {} of {} outputs failed\n", PaintedVerdict(report.verdict(), colour),
                  failures, results.size());
  text += table.Render("  ", colour);
  if (hidden > 0) text += fmt::format("  and {} more passes\n", hidden);
  for (size_t i = 0; i < std::min(failures, kDetailedFailures); ++i)
    text += "\n" + ResultLines(*results[i], colour);
  return text;
}

}  // namespace

std::string ReportText(const v1::CheckReport& report, bool colour) {
  const std::string subject = SubjectLine(report.subject());
  std::string text = subject.empty() ? "" : Printable(subject) + "\n";
  if (report.results().empty()) {
    text +=
        fmt::format("{} {}\n", PaintedVerdict(report.verdict(), colour), Printable(report.error()));
  } else {
    text += report.results_size() == 1 ? ResultLines(report.results(0), colour)
                                       : SeveralResults(report, colour);
  }
  for (const std::string& note : report.notes()) text += "note: " + Printable(note) + "\n";
  return text;
}

std::string ReportHtml(const v1::CheckReport& report) {
  return Html("<main>{}</main>", ReportArticle(report))
      .Document(VerdictWord(report.verdict()) + " " + SubjectLine(report.subject()));
}

}  // namespace precision
