#include "server/core/report/report_page.h"

#include <algorithm>
#include <array>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "server/core/base/numbers.h"
#include "server/core/base/text.h"
#include "server/core/report/curve.h"
#include "server/core/report/pictures.h"
#include "server/core/report/presentation.h"
#include "server/core/tensor/shape.h"
#include "server/core/tensor/shape_message.h"

namespace precision {
namespace {

// The rest have their line in the table of outputs.
constexpr size_t kMaxDetailedResults = 50;
constexpr size_t kMaxListedResults = 2000;

std::string Figure(bool present, double value) { return present ? Brief(value) : ""; }

Html Section(std::string_view heading, const Html& body) {
  return body.empty() ? Html() : Html("<h3>{}</h3>{}", heading, body);
}

Html Outcome(const v1::Finding& finding) {
  switch (finding.outcome()) {
    case v1::Finding::OUTCOME_MET:
      return Html(R"(<span class="good">met</span>)");
    case v1::Finding::OUTCOME_VIOLATED:
      return Html(R"(<b class="bad">broken</b>)");
    case v1::Finding::OUTCOME_ADVISORY:
      return finding.blind() ? Html(R"(<b class="warn">warning</b>)")
                             : Html(R"(<span class="warn">advisory</span>)");
    default:
      return Html(R"(<span class="quiet">not applicable</span>)");
  }
}

Html RulesTable(const v1::PrecisionResult& result) {
  HtmlTable table({"Rule", "Outcome", ">Observed", ">Limit", "Note"});
  for (const v1::Finding& finding : result.findings()) {
    const auto [observed, limit] = BriefApart(finding.observed(), finding.limit());
    table.AddRow(finding.rule() + (finding.guard() ? " (guard)" : ""), Outcome(finding),
                 finding.has_observed() ? observed : "", finding.has_limit() ? limit : "",
                 finding.note());
  }
  return table.Finish();
}

Html Parts(const v1::PrecisionResult& result) {
  HtmlTable table({"Rule", "Where"});
  for (const v1::Finding& finding : result.findings()) {
    for (const v1::Part& part : finding.parts())
      table.AddRow(finding.rule(), PartText(finding, part));
  }
  return table.Finish();
}

Html Causes(const v1::Diagnosis& diagnosis) {
  Html items;
  for (const auto& cause : diagnosis.causes())
    items.Add("<li><b>{}</b>: {}</li>", cause.kind(), cause.evidence());
  return items.empty() ? items : Html(R"(<ol class="causes">{}</ol>)", items);
}

Html Location(const v1::PrecisionResult& result) {
  const v1::Diagnosis& diagnosis = result.diagnosis();
  if (!diagnosis.has_bounding_box()) return {};
  Html axes;
  for (int axis = 0; axis < diagnosis.axes_size(); ++axis)
    axes += AxisFigure(diagnosis.axes(axis), axis);
  return Html(R"(<p>{} within <code>{}</code></p><div class="figures">{}<div>{}</div></div>)",
              Counted(diagnosis.mismatch_count(), "mismatch"), BoxText(diagnosis.bounding_box()),
              HeatMapFigure(result), axes);
}

Html Errors(const v1::PrecisionResult& result) {
  HtmlTable table({"Against the golden", ">Max absolute", ">Mean absolute", ">Max relative",
                   ">Mean relative", ">RMSE", ">Balance"});
  const auto add = [&](const char* name, const v1::ErrorStats& s) {
    table.AddRow(name, Figure(s.has_max_abs_error(), s.max_abs_error()),
                 Figure(s.has_mean_abs_error(), s.mean_abs_error()),
                 Figure(s.has_max_rel_error(), s.max_rel_error()),
                 Figure(s.has_mean_rel_error(), s.mean_rel_error()), Figure(s.has_rmse(), s.rmse()),
                 Figure(s.has_error_balance(), s.error_balance()));
  };
  if (result.has_actual()) add("actual", result.actual());
  if (result.has_baseline()) add("baseline", result.baseline());
  Html histograms = HistogramFigure("Absolute error, estimated from a sample",
                                    result.diagnosis().sampled_abs_errors());
  histograms += HistogramFigure("Relative error, estimated from a sample",
                                result.diagnosis().sampled_rel_errors());
  histograms +=
      HistogramFigure("Relative error of the actual", result.actual().rel_error_histogram());
  histograms +=
      HistogramFigure("Relative error of the baseline", result.baseline().rel_error_histogram());
  histograms += HistogramFigure("Signed error in ULP", result.actual().ulp_histogram());
  Html errors = table.Finish();
  return histograms.empty() ? errors : errors.Add(R"(<div class="figures">{}</div>)", histograms);
}

Html ElementsTable(const v1::PrecisionResult& result) {
  std::vector<std::string> headings = {"", "Element", ">Actual", ">Golden", ">Error"};
  if (result.has_baseline()) headings.emplace_back(">Baseline");
  HtmlTable table(headings);
  for (const auto& [why, place, actual, golden, baseline, error] : ListedElements(result, 10)) {
    std::vector<Html> cells;
    for (const std::string& text : {why, place, actual, golden, error, baseline}) {
      if (cells.size() < headings.size()) cells.push_back(Html::Text(text));
    }
    table.AddCells(cells);
  }
  return table.Finish();
}

Html InputsTable(const v1::PrecisionResult& result) {
  HtmlTable table({"Tensor", "Dtype", "Shape", "Format", "From"});
  for (const v1::Input& input : result.inputs()) {
    table.AddRow(Lowercase(v1::Role_Name(input.role())).substr(std::string_view("role_").size()),
                 input.dtype(), ShapeText(ToDims(input.shape())), input.format(),
                 input.origin() + (input.key().empty() ? "" : " (" + input.key() + ")"));
  }
  return table.Finish();
}

std::string ParamsText(const v1::Criteria& criteria) {
  std::vector<std::string> parts;
  for (const auto& [name, value] :
       std::map<std::string, double>(criteria.params().begin(), criteria.params().end())) {
    parts.push_back(name + "=" + Brief(value));
  }
  return Join(parts);
}

Html SummaryOf(const v1::PrecisionResult& result) {
  return Html(R"({}<span class="warn">{}</span>)", result.summary(), WarningNames(result));
}

Html ResultCard(const v1::PrecisionResult& result, bool open, std::string_view id) {
  const v1::Criteria& criteria = result.criteria();
  Html body =
      Facts({{"Tensor", TypeText(result)},
             {"Joined", JoiningLine(result)},
             {"Hidden by the mask",
              result.hidden_count() > 0 ? std::to_string(result.hidden_count()) : ""},
             {"Standard", criteria.standard()},
             {"Op type", criteria.op_type()},
             {"Judged as", criteria.judge_as() == result.dtype() ? "" : criteria.judge_as()},
             {"Policy entry", result.policy_entry()},
             {"Tolerance used", ShowsTolerance(result) ? Percent(result.tolerance_used()) : ""},
             {"Parameters", ParamsText(criteria)}});
  for (const std::string& warning : Warnings(result))
    body.Add(R"(<p class="warn"><b>Warning:</b> {}</p>)", warning);
  if (!result.crash_log().empty())
    body += Section("The end of its log", Html(R"(<pre class="log">{}</pre>)", result.crash_log()));
  body += Section("Likely causes", Causes(result.diagnosis()));
  body += Section("Rules", RulesTable(result));
  body += Section("Rows and blocks", Parts(result));
  body += Section("Where", Location(result));
  body += Section("Errors", Errors(result));
  body += Section("Worst elements", ElementsTable(result));
  body += Section("Inputs", InputsTable(result));
  return Html(R"(<details class="card" id="{}"{}><summary>{} <b>{}</b> {}</summary>{}</details>)",
              id, open ? " open" : "", Badge(result.verdict()), result.output(), SummaryOf(result),
              body);
}

Html Header(const v1::CheckReport& report) {
  const v1::Subject& subject = report.subject();
  std::vector<std::pair<std::string, std::string>> facts = {
      {"Time (UTC)", report.has_create_time() ? TimeText(report.create_time().seconds()) : ""},
      {"Branch", subject.branch()},
      {"Build", subject.build()},
      {"Run", subject.run_id()},
      {"Host", subject.host()},
      {"Op parameters", subject.op_params()},
      {"Trial of the search", subject.search_id()},
      {"Report", report.report_id()}};
  const std::map<std::string, std::string> labels(subject.labels().begin(), subject.labels().end());
  std::ranges::copy_if(labels, std::back_inserter(facts),
                       [&](const auto& label) { return !IsSearchLabel(subject, label.first); });
  const std::string title = SubjectLine(subject);
  Html header(
      "<h1>{} {}</h1>{}",
      report.has_search() ? OutcomeBadge(report.search().outcome()) : Badge(report.verdict()),
      Html::Text(title.empty() ? "Precision report" : title).WithBreaks(), Facts(facts));
  if (const std::vector<std::string> lines = SearchLines(subject); !lines.empty()) {
    Html finding("<h2>{}</h2>", lines[0]);
    for (size_t i = 1; i < lines.size(); ++i) finding.Add("<p>{}</p>", lines[i]);
    header.Add(R"(<section class="card">{}</section>)", finding);
  }
  if (!report.error().empty() && !report.has_search())
    header.Add(R"(<p class="card">Not judged: {}</p>)", report.error());
  for (const std::string& note : report.notes()) header.Add(R"(<p class="warn">{}</p>)", note);
  return header;
}

// `results` are the worst first, and the first kMaxDetailedResults have cards.
Html IndexOfOutputs(const std::vector<const v1::PrecisionResult*>& results,
                    std::string_view anchor) {
  const std::vector<std::string> headings = {"Verdict", "Output", "Tensor", ">Tolerance used",
                                             "Summary"};
  std::array<HtmlTable, 2> tables = {HtmlTable(headings), HtmlTable(headings)};
  std::array<size_t, 2> counts = {};
  size_t warned = 0;
  for (size_t i = 0; i < results.size(); ++i) {
    const v1::PrecisionResult& result = *results[i];
    const size_t passed = result.verdict() == v1::VERDICT_PASS ? 1 : 0;
    warned += Warnings(result).empty() ? 0 : passed;
    if (++counts[passed] > kMaxListedResults) continue;
    tables[passed].AddRow(Badge(result.verdict()),
                          i < kMaxDetailedResults
                              ? Html(R"(<a href="#{}-{}">{}</a>)", anchor, i, result.output())
                              : Html::Text(result.output()),
                          TypeText(result), Meter(result), SummaryOf(result));
  }
  Html index("<h2>{} outputs: {} passed, and {} did not</h2>{}", results.size(), counts[1],
             counts[0], tables[0].Finish());
  if (counts[1] > 0) {
    index.Add(R"(<details{}><summary>{} passed<span class="warn">{}</span></summary>{}</details>)",
              results.size() <= 20 ? " open" : "", counts[1],
              warned > 0 ? fmt::format(", {} with a warning", warned) : "", tables[1].Finish());
  }
  if (results.size() > kMaxDetailedResults) {
    index.Add(
        "<p><small>Only the worst {} have their details here{}; --json has them all.</small></p>",
        kMaxDetailedResults,
        std::ranges::max(counts) > kMaxListedResults
            ? fmt::format(", and each list stops at {}", kMaxListedResults)
            : "");
  }
  return Html(R"(<section class="card">{}</section>)", index);
}

Html ModelSections(const v1::CheckReport& report, std::string_view anchor) {
  const v1::Curve& curve = report.curve();
  Html summary("<h2>{}</h2>", DivergenceLine(report));
  for (const std::string& line : DivergenceDetails(report)) summary.Add("<p>{}</p>", line);
  const std::vector<bool> nonfinite = NonfiniteLayers(report);
  summary += CurveFigure(curve, nonfinite);
  for (const std::string& line : UnpartneredLines(report, 200))
    summary.Add(R"(<p class="warn">{}</p>)", line);
  Html sections(R"(<section class="card">{}</section>)", summary);
  const std::vector<const v1::PrecisionResult*> broken = Divergences(report);
  for (size_t i = 0; i < std::min(broken.size(), kMaxDetailedResults); ++i)
    sections += ResultCard(*broken[i], i == 0,
                           i == 0 ? std::string(anchor) : fmt::format("{}-{}", anchor, i));

  std::map<std::string_view, const v1::PrecisionResult*> by_name;
  for (const v1::PrecisionResult& result : report.results()) by_name[result.output()] = &result;
  HtmlTable table({">#", "Output", "State", ">Error",
                   curve.baseline_errors().empty() ? "" : ">Baseline", "Tensor", "Summary"});
  for (int i = 0; i < std::min({curve.outputs_size(), curve.states_size(), curve.errors_size()});
       ++i) {
    const v1::PrecisionResult* const found = by_name[curve.outputs(i)];
    const v1::PrecisionResult& result =
        found != nullptr ? *found : v1::PrecisionResult::default_instance();
    const v1::Curve::State state = curve.states(i);
    std::vector<std::string> remarks = Warnings(result);
    remarks.insert(remarks.begin(), result.summary());
    table.AddRow(i + 1, curve.outputs(i),
                 Html(R"(<span class="{}">{}</span>)",
                      state == v1::Curve::STATE_GOOD       ? "good"
                      : state == v1::Curve::STATE_DIVERGES ? "bad"
                                                           : "quiet",
                      StateWord(state)),
                 nonfinite[i] ? "NaN or inf" : LayerErrorText(curve.errors(i)),
                 i < curve.baseline_errors_size() ? LayerErrorText(curve.baseline_errors(i)) : "",
                 TypeText(result), state == v1::Curve::STATE_DOWNSTREAM ? "" : Join(remarks, "; "));
  }
  return sections.Add(
      R"(<details class="card"{}><summary>All {} outputs, in order</summary>{}</details>)",
      curve.outputs_size() <= 200 ? " open" : "", curve.outputs_size(), table.Finish());
}

}  // namespace

Html ReportArticle(const v1::CheckReport& report, std::string_view anchor,
                   const ReportLinker& linker) {
  Html article = Header(report);
  if (report.has_search())
    return Html("<article>{}{}</article>", article, SearchSections(report.search(), linker));
  if (report.curve().outputs_size() > 1)
    return Html("<article>{}{}</article>", article, ModelSections(report, anchor));
  const std::vector<const v1::PrecisionResult*> results = WorstFirst(report);
  if (results.size() > 1) article += IndexOfOutputs(results, anchor);
  for (size_t i = 0; i < std::min(results.size(), kMaxDetailedResults); ++i) {
    article +=
        ResultCard(*results[i], results.size() == 1 || results[i]->verdict() != v1::VERDICT_PASS,
                   fmt::format("{}-{}", anchor, i));
  }
  return Html("<article>{}</article>", article);
}

}  // namespace precision
