#include "client/cli/manifest_page.h"

#include <algorithm>
#include <array>
#include <utility>

#include "server/core/base/escape.h"
#include "server/core/base/numbers.h"
#include "server/core/base/text.h"
#include "server/core/report/pictures.h"
#include "server/core/report/presentation.h"
#include "server/core/report/report_page.h"

namespace precision {
namespace {

constexpr size_t kMaxListed = 5000;
constexpr size_t kMaxDetailed = 100;
constexpr size_t kMaxDetailBytes = 6 << 20;

// The page's tables, in their order.
enum Table { kToLookAt, kKnown, kPasses };

Table TableOf(const NamedReport& named) {
  if (named.FailedAsKnown()) return kKnown;
  return named.report.verdict() == v1::VERDICT_PASS && !named.PassedUnexpectedly() ? kPasses
                                                                                   : kToLookAt;
}

Html BadgeOf(const NamedReport& named) {
  return named.FailedAsKnown() ? Html(R"(<span class="badge warn">KNOWN</span>)")
                               : Badge(named.report.verdict());
}

}  // namespace

std::string CaseTitle(const NamedReport& named) {
  const v1::Subject& subject = named.report.subject();
  std::vector<std::string> words;
  if (!subject.op().empty()) words.push_back(subject.op());
  if (!subject.device().empty()) words.push_back("on " + subject.device());
  return words.empty() ? named.name : fmt::format("{} ({})", named.name, Join(words, " "));
}

std::string KnownRemark(const NamedReport& named) {
  if (!named.FailedAsKnown() && !named.PassedUnexpectedly()) return "";
  return fmt::format(" ({}: {})", named.FailedAsKnown() ? "known" : "but it is known to fail",
                     Abbreviate(named.known_failure, 300));
}

std::string ManifestPage(const std::vector<NamedReport>& reports, const std::string& summary) {
  std::vector<const NamedReport*> sorted;
  sorted.reserve(reports.size());
  for (const NamedReport& named : reports) sorted.push_back(&named);
  std::ranges::stable_sort(sorted, {}, [](const NamedReport* named) {
    return std::pair(TableOf(*named), named->report.verdict() != v1::VERDICT_FAIL);
  });
  const std::vector<std::string> headings = {"Verdict", "Case", "Summary"};
  std::array tables = {HtmlTable(headings), HtmlTable(headings), HtmlTable(headings)};
  std::array<size_t, 3> counts = {};
  Html details;
  size_t detailed = 0;
  for (const NamedReport* const named : sorted) {
    const v1::CheckReport& report = named->report;
    const Table table = TableOf(*named);
    if (++counts[table] > kMaxListed) continue;
    Html name = Html::Text(CaseTitle(*named));
    if (detailed < kMaxDetailed && details.str().size() < kMaxDetailBytes) {
      const std::string anchor = fmt::format("case{}", ++detailed);
      details.Add(R"(<details id="{}"{}><summary>{} {}</summary>{}</details>)", anchor,
                  table == kToLookAt ? " open" : "", BadgeOf(*named), name,
                  ReportArticle(report, anchor + "-output"));
      name = Html(R"(<a href="#{}">{}</a>)", anchor, name);
    }
    tables[table].AddRow(BadgeOf(*named), name,
                         Abbreviate(ReportLine(report), 300) + KnownRemark(*named));
  }
  Html index = tables[kToLookAt].Finish();
  if (counts[kKnown] > 0) {
    index.Add("<details open><summary>{}</summary>{}</details>",
              Counted(static_cast<int64_t>(counts[kKnown]), "known failure"),
              tables[kKnown].Finish());
  }
  if (counts[kPasses] > 0) {
    index.Add("<details><summary>{} {}</summary>{}</details>", counts[kPasses],
              counts[kPasses] == 1 ? "pass" : "passes", tables[kPasses].Finish());
  }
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
