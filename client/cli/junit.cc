#include "client/cli/junit.h"

#include <fmt/format.h>

#include <map>
#include <string_view>
#include <utility>

#include "precision/report.h"
#include "server/core/base/escape.h"
#include "server/core/base/text.h"
#include "server/core/report/presentation.h"

namespace precision {
namespace {

struct Suite {
  std::string cases;
  std::string properties;  // JUnit's schema has none within a case.
  int tests = 0;
  int failures = 0;
  int errors = 0;
  int skipped = 0;
  double seconds = 0;
  std::map<std::pair<std::string, std::string>, int> uses;  // Of each class and name.

  void Add(const v1::Subject& subject, const std::string& name, double time,
           const std::string& body) {
    std::vector<std::string> parts = {subject.project(), subject.op(), subject.device()};
    std::erase(parts, "");
    const std::string group = parts.empty() ? "precision" : Attribute(Join(parts, "."));
    // Readers of JUnit merge cases that share a name, and a pass could hide a failure.
    std::string unique = Attribute(name);
    while (const int earlier = uses[{group, unique}]++) unique += fmt::format(" #{}", earlier + 1);
    cases += fmt::format("  <testcase classname=\"{}\" name=\"{}\" time=\"{:.6f}\">{}</testcase>\n",
                         group, unique, time, body);
    ++tests;
    seconds += time;
  }

  static std::string Attribute(std::string_view text) { return EscapeMarkup(Printable(text)); }
};

std::string Problem(std::string_view element, std::string_view type, std::string_view message,
                    std::string_view text) {
  return fmt::format(R"(<{0} type="{1}" message="{2}">{3}</{0}>)", element, type,
                     Suite::Attribute(message), EscapeMarkup(text));
}

void AddResults(const NamedReport& named, Suite& suite) {
  const std::string& name = named.name;
  const v1::CheckReport& report = named.report;
  for (const v1::PrecisionResult& result : report.results()) {
    v1::CheckReport alone;
    *alone.add_results() = result;
    std::string body;
    if (result.verdict() == v1::VERDICT_ERROR) {
      ++suite.errors;
      body = Problem("error", "bad_input", result.error(), result.error());
    } else if (result.verdict() != v1::VERDICT_PASS && named.FailedAsKnown()) {
      ++suite.skipped;
      body = Problem("skipped", "known_failure", named.known_failure, ReportText(alone));
    } else if (result.verdict() != v1::VERDICT_PASS) {
      ++suite.failures;
      body = Problem("failure", result.has_crash_log() ? "crash" : "precision", result.summary(),
                     ReportText(alone));
    } else if (result.criteria().standard().empty()) {
      ++suite.skipped;
      body = R"(<skipped message="this actual has no golden"/>)";
    } else {
      body = "<system-out>" + EscapeMarkup(ReportText(alone)) + "</system-out>";
    }
    std::vector<std::string> warnings = Warnings(result);
    if (report.storage() == v1::CheckReport::STORAGE_NOT_STORED)
      warnings.emplace_back("the server's history has lost this report");
    if (named.PassedUnexpectedly() && &result == &report.results(0))
      warnings.push_back("it passed, though it is a known failure: " + named.known_failure);
    const std::string own = report.results_size() == 1 ? name : name + "/" + result.output();
    if (const std::string warning = Join(warnings, "; "); !warning.empty()) {
      body += "<system-err>warning: " + EscapeMarkup(warning) + "</system-err>";
      suite.properties += fmt::format("   <property name=\"precision_warning\" value=\"{}\"/>\n",
                                      Suite::Attribute(fmt::format("{}: {}", own, warning)));
    }
    suite.Add(report.subject(), own, report.elapsed_seconds() / report.results_size(), body);
  }
}

}  // namespace

std::string JunitXml(const std::vector<NamedReport>& reports) {
  Suite suite;
  for (const NamedReport& named : reports) {
    const v1::CheckReport& report = named.report;
    AddResults(named, suite);
    if (!report.results().empty()) continue;
    ++suite.errors;
    suite.Add(report.subject(), named.name, 0,
              Problem("error", report.verdict() == v1::VERDICT_ERROR ? "bad_input" : "no_answer",
                      report.error(), report.error()));
  }
  if (!suite.properties.empty())
    suite.cases = "  <properties>\n" + suite.properties + "  </properties>\n" + suite.cases;
  const std::string totals = fmt::format(R"(tests="{}" failures="{}" errors="{}" time="{:.6f}")",
                                         suite.tests, suite.failures, suite.errors, suite.seconds);
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {0}>\n"
      " <testsuite name=\"precision\" {0} skipped=\"{1}\">\n{2} </testsuite>\n</testsuites>\n",
      totals, suite.skipped, suite.cases);
}

}  // namespace precision
