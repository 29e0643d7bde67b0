#include "client/cli/manifest_page.h"

#include <algorithm>
#include <array>
#include <utility>

#include "server/core/base/escape.h"
#include "server/core/base/text.h"
#include "server/core/report/pictures.h"
#include "server/core/report/presentation.h"
#include "server/core/report/report_page.h"

namespace precision {
namespace {

constexpr size_t kMaxListed = 5000;
constexpr size_t kMaxDetailed = 100;
constexpr size_t kMaxDetailBytes = 6 << 20;

std::string Line(const v1::CheckReport& report) {
  return report.results().empty() ? report.error()
         : report.has_curve()     ? DivergenceLine(report)
                                  : WorstFirst(report)[0]->summary();
}

}  // namespace

std::string CaseTitle(const NamedReport& named) {
  const v1::Subject& subject = named.report.subject();
  std::vector<std::string> words;
  if (!subject.op().empty()) words.push_back(subject.op());
  if (!subject.device().empty()) words.push_back("on " + subject.device());
  return words.empty() ? named.name : fmt::format("{} ({})", named.name, Join(words, " "));
}

std::string ManifestPage(const std::vector<NamedReport>& reports, const std::string& summary) {
  std::vector<const NamedReport*> sorted;
  sorted.reserve(reports.size());
  for (const NamedReport& named : reports) sorted.push_back(&named);
  std::ranges::stable_sort(sorted, {}, [](const NamedReport* named) {
    return std::pair(named->report.verdict() == v1::VERDICT_PASS,
                     named->report.verdict() != v1::VERDICT_FAIL);
  });
  const std::vector<std::string> headings = {"Verdict", "Case", "Summary"};
  std::array<HtmlTable, 2> tables = {HtmlTable(headings), HtmlTable(headings)};
  std::array<size_t, 2> counts = {};
  Html details;
  size_t detailed = 0;
  for (const NamedReport* const named : sorted) {
    const v1::CheckReport& report = named->report;
    const size_t passed = report.verdict() == v1::VERDICT_PASS ? 1 : 0;
    if (++counts[passed] > kMaxListed) continue;
    Html name = Html::Text(CaseTitle(*named));
    if (detailed < kMaxDetailed && details.str().size() < kMaxDetailBytes) {
      const std::string anchor = fmt::format("case{}", ++detailed);
      details.Add(R"(<details id="{}"{}><summary>{} {}</summary>{}</details>)", anchor,
                  passed == 0 ? " open" : "", Badge(report.verdict()), name,
                  ReportArticle(report, anchor + "-output"));
      name = Html(R"(<a href="#{}">{}</a>)", anchor, name);
    }
    tables[passed].AddRow(Badge(report.verdict()), name, Abbreviate(Line(report), 300));
  }
  Html index = tables[0].Finish();
  if (counts[1] > 0)
    index.Add("<details><summary>{} passes</summary>{}</details>", counts[1], tables[1].Finish());
  if (detailed < reports.size()) {
    index.Add(
        "<p><small>Only the first {} of {} cases have their details here{}; --json and --junit "
        "have them all.</small></p>",
        detailed, reports.size(),
        std::ranges::max(counts) > kMaxListed
            ? fmt::format(", and each list stops at {}", kMaxListed)
            : "");
  }
  return Html(R"(<main><h1>{}</h1><section class="card">{}</section>{}</main>)", summary, index,
              details)
      .Document(summary);
}

}  // namespace precision
