#include "server/service/web/layout.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "server/core/base/escape.h"
#include "server/core/base/numbers.h"
#include "server/core/base/text.h"
#include "server/core/report/pictures.h"
#include "server/core/report/presentation.h"
#include "server/service/web/filters.h"

namespace precision {
namespace {

constexpr size_t kMaxOps = 200;
constexpr size_t kMaxDevices = 12;

std::string PercentEncoded(std::string_view text) {
  std::string out;
  for (const unsigned char c : text) {
    const bool plain = absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
    out += plain ? std::string(1, static_cast<char>(c)) : fmt::format("%{:02X}", c);
  }
  return out;
}

void Note(std::vector<std::string>& names, const std::string& name, size_t most, bool& cut) {
  if (std::ranges::count(names, name) > 0) return;
  if (names.size() < most) {
    names.push_back(name);
  } else {
    cut = true;
  }
}

Html ProjectsOfToken(const Principal& who) {
  constexpr size_t kInView = 5;
  if (!who.confined()) return {};
  if (who.projects.size() <= kInView)
    return Html(R"(<span class="token">Your token has only {}</span>)", Join(who.projects));
  return Html(
      R"(<details class="token"><summary>Your token has only {} and {} more</summary>{}</details>)",
      who.projects[0], who.projects.size() - 1, Join(who.projects));
}

// They share a column, so that one long pair takes less from the names and summaries of every row.
Html BranchAndBuild(const v1::Subject& subject) {
  const Html build = BuildName(subject.build());
  return subject.branch().empty() || build.empty()
             ? Html("{}{}", subject.branch(), build)
             : Html(R"({} <small class="below">{}</small>)", subject.branch(), build);
}

}  // namespace

Page Frame(const View& view, const Principal& who, const Query& query, int status) {
  const Query kept = SharedFilters(query);
  Html links = Link("", kept, "Overview");
  for (const char* const name : {"kernels", "reports", "runs", "flaky", "series", "compare"})
    links += Link(name, kept, Capitalised(name));
  Html page("<nav><div><b>precision</b>{}{}</div></nav><main>{}</main>", links,
            ProjectsOfToken(who), view.body);
  if (view.body.str().find("<canvas") != std::string::npos) {
    page.Add(R"(<script src="chart.min.js"></script><script src="charts.js"></script>)");
  }
  return {page.Document(view.title), status};
}

std::string Param(const Query& query, const std::string& name) {
  const auto found = query.find(name);
  return found == query.end() ? "" : ValidUtf8(found->second);
}

std::string Url(std::string_view page, const Query& query) {
  std::string url = "./" + std::string(page);
  char separator = '?';
  for (const auto& [name, value] : query) {
    if (!value.empty())
      url += std::exchange(separator, '&') + PercentEncoded(name) + "=" + PercentEncoded(value);
  }
  return url;
}

Query With(Query query, const Query& changes) {
  query.erase("page");
  for (const auto& [name, value] : changes) query[name] = value;
  return query;
}

Html Link(std::string_view page, const Query& query, std::string_view text) {
  return Html(R"(<a href="{}">{}</a>)", Url(page, query), text);
}

Html ReportLink(const std::string& report_id, std::string_view text) {
  return Link("report", {{"id", report_id}}, text);
}

std::string Capitalised(std::string name) {
  name[0] = absl::ascii_toupper(name[0]);
  return name;
}

Html BuildName(const std::string& build) {
  if (build.empty()) return {};
  const std::string name = ShortBuild(build);
  return Html(R"(<span class="{}" title="{}">{}</span>)", name.size() <= 16 ? "word" : "", build,
              name);
}

Html BuildLink(const std::string& project, const std::string& branch, const std::string& build,
               const Query& within) {
  return Html(R"(<a href="{}">{}</a>)",
              Url("reports", Exactly(With(within, {{"project", OrUnnamed(project)},
                                                   {"branch", OrUnnamed(branch)},
                                                   {"build", build}}))),
              BuildName(build));
}

Html BuildNames(std::span<const std::string> builds) {
  constexpr size_t kNamed = 3;
  Html names;
  for (const std::string& build : builds.first(std::min(builds.size(), kNamed)))
    names.Add("{}{}", names.empty() ? "" : ", ", BuildName(build));
  return names.Add("{}", builds.size() > kNamed ? " and more" : "");
}

Html Choice(const std::string& name, const std::string& chosen,
            const std::vector<std::pair<std::string, std::string>>& choices) {
  Html options;
  for (const auto& [value, label] : choices) {
    options.Add(R"(<option value="{}"{}>{}</option>)", value, value == chosen ? " selected" : "",
                label);
  }
  return Html(R"(<label>{}<select name="{}">{}</select></label>)", Capitalised(name), name,
              options);
}

Html Card(std::string_view heading, const Html& body) {
  return Html(R"(<section class="card"><h2>{}</h2>{}</section>)", heading, body);
}

Html NextPage(std::string_view page, const Query& query, const std::string& token) {
  return token.empty() ? Html()
                       : Html("<p>{}</p>", Link(page, With(query, {{"page", token}}), "Next page"));
}

Html Time(int64_t seconds) { return Html("<time>{}</time>", TimeText(seconds)); }

int64_t Total(const v1::Tally& tally) { return tally.passes() + tally.failures() + tally.errors(); }

std::string PassRate(const v1::Tally& tally) {
  if (Total(tally) == 0) return "";
  const int64_t per_mille = 1000 * tally.passes() / Total(tally);
  return Brief(static_cast<double>(per_mille) / 10) + "%";
}

Html Count(std::string_view name, int64_t count, const std::string& url) {
  return Html(R"(<div><dt>{}</dt><dd><a href="{}">{}</a></dd></div>)", name, url, count);
}

Html CountsCard(const Html& counts) {
  return Html(R"(<section class="card totals"><dl class="facts">{}</dl></section>)", counts);
}

Html Totals(const v1::Tally& tally, const Query& query, const Html& more) {
  Html items("<div><dt>Pass rate</dt><dd>{}</dd></div>", PassRate(tally));
  for (const auto& [name, verdict, count] : {std::tuple("Checks", "", Total(tally)),
                                             {"Failures", "fail", tally.failures()},
                                             {"Errors", "error", tally.errors()}}) {
    items += Count(name, count, Url("reports", With(query, {{"verdict", verdict}})));
  }
  if (tally.expected() > 0)
    items.Add("<div><dt>Of those, expected</dt><dd>{}</dd></div>", tally.expected());
  return CountsCard(items += more);
}

Html RunsTable(const std::vector<RunLine>& runs) {
  HtmlTable table({"Started (UTC)", "Verdict", "Run", "Project", "Branch", "Build", ">Checks",
                   ">Failures", ">Errors"});
  for (const RunLine& run : runs) {
    const Query scope = {{"project", OrUnnamed(run.project)}, {"branch", OrUnnamed(run.branch)}};
    const auto count = [&](const char* verdict, int64_t reports) {
      return Link("reports", Exactly(With(scope, {{"run", run.run_id}, {"verdict", verdict}})),
                  std::to_string(reports));
    };
    Html verdict = Badge(VerdictOfRun(run.tally));
    if (run.tally.expected() > 0)
      verdict.Add(R"( <small class="below">{} expected</small>)", run.tally.expected());
    table.AddRow(Time(run.started / 1'000'000), verdict,
                 Link("run", With(scope, {{"id", run.run_id}}), run.run_id), run.project,
                 run.branch, BuildNames(run.builds), count("", Total(run.tally)),
                 count("fail", run.tally.failures()), count("error", run.tally.errors()));
  }
  Html html = table.Finish("No run matches. Checks that share a --run-id appear here as one run.");
  if (!runs.empty()) html.Add("<small>A run is counted whole, whatever the filters.</small>");
  return html;
}

Html DriftsTable(std::span<const v1::Drift> drifts) {
  HtmlTable table({"Series", "Metric", ">Before", ">After", ">Rise", "Kind"});
  for (const v1::Drift& drift : drifts) {
    table.AddRow(Link("series", {{"id", drift.series_id()}}, SeriesLine(drift)),
                 Html(R"(<span class="word">{}</span>)", drift.metric()),
                 LevelText(drift, drift.before()), LevelText(drift, drift.after()),
                 Html(R"(<b class="bad">{}</b>)", RiseText(drift)),
                 Html(R"(<span class="word">{}</span>)", drift.kind()));
  }
  Html html = table.Finish();
  if (std::ranges::count(drifts, "tolerance_used", &v1::Drift::metric) > 0) {
    html.Add(
        "<small>The tolerance used is stated under each series' latest criteria, so it differs "
        "from that of a report which had other criteria.</small>");
  }
  return html;
}

Html SummariesTable(std::span<const v1::ReportSummary> summaries, std::string_view if_empty) {
  HtmlTable table(
      {"Time (UTC)", "Verdict", "Check", "Branch and build", ">Tolerance used", "Summary"});
  for (const v1::ReportSummary& summary : summaries) {
    table.AddRow(Time(summary.create_time().seconds()),
                 Badge(summary.verdict()) +=
                 summary.expected() ? Html(R"( <small class="below">expected</small>)") : Html(),
                 ReportLink(summary.report_id(), OrUnnamed(SubjectLine(summary.subject()))),
                 BranchAndBuild(summary.subject()),
                 summary.has_tolerance_used() &&
                         (summary.verdict() == v1::VERDICT_PASS || summary.tolerance_used() > 1)
                     ? Meter(summary.tolerance_used())
                     : Html(),
                 summary.message());
  }
  return table.Finish(if_empty);
}

Html OpByDeviceTable(std::span<const v1::Run::Group> groups, const Query& query) {
  std::vector<std::string> ops;
  std::vector<std::string> devices;
  std::map<std::pair<std::string_view, std::string_view>, const v1::Tally*> cells;
  bool cut = false;
  for (const v1::Run::Group& group : groups) {
    Note(ops, group.op(), kMaxOps, cut);
    Note(devices, group.device(), kMaxDevices, cut);
    cells[{group.op(), group.device()}] = &group.tally();
  }
  std::ranges::sort(devices);
  std::vector<std::string> headings = {"Op"};
  for (const std::string& device : devices) headings.push_back(">" + OrUnnamed(device));
  HtmlTable table(headings);
  for (const std::string& op : ops) {
    std::vector<Html> row = {Html::Text(OrUnnamed(op))};
    for (const std::string& device : devices) {
      const v1::Tally* const tally = cells[{op, device}];
      row.push_back(
          tally == nullptr
              ? Html()
              : Html(R"(<a class="{}" href="{}">{}</a> <small class="below">of {}</small>)",
                     tally->passes() == Total(*tally) ? "good" : "bad",
                     Url("reports", Exactly(With(query, {{"op", OrUnnamed(op)},
                                                         {"device", OrUnnamed(device)}}))),
                     PassRate(*tally), Total(*tally)));
    }
    table.AddCells(row);
  }
  Html html = table.Finish("No checks.");
  return cut ? html.Add(
                   "<small>The ops and devices with the most failures are shown; filter to see "
                   "others.</small>")
             : html;
}

Html Chart::Render() const {
  if (std::ranges::none_of(points, [](const Point& point) { return point.value || point.bad; })) {
    return Html(R"(<p class="empty">There are no figures to draw.</p>)");
  }
  std::vector<std::string> point_objects;
  for (const auto& [label, value, detail, link, bad] : points) {
    point_objects.push_back(fmt::format(
        R"({{"label":{},"value":{},"detail":{},"link":{},"bad":{}}})", JsonString(label),
        value && std::isfinite(*value) ? fmt::format("{}", *value) : "null", JsonString(detail),
        JsonString(link), bad));
  }
  std::vector<std::string> mark_objects;
  for (const auto& [index, label, colour] : marks) {
    mark_objects.push_back(fmt::format(R"({{"index":{},"label":{},"colour":"{}"}})", index,
                                       JsonString(label), colour));
  }
  return Html(R"(<div class="chart"><canvas role="img" aria-label="{}"></canvas>{}</div>)", title,
              Html::JsonElement(fmt::format(
                  R"({{"title":{},"percent":{},"points":[{}],"marks":[{}]}})", JsonString(title),
                  percent, Join(point_objects), Join(mark_objects))));
}

}  // namespace precision
