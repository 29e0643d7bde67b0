#include "server/service/web/dashboard.h"

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "server/service/web/views.h"

namespace precision {

extern const std::string_view kChartLibrary;
extern const std::string_view kChartScript;

namespace {

using Viewer = StatusOr<View> (*)(const History::Reader&, const Query&);

Page Notice(const char* title, const Html& text, const Query& query, int status) {
  return Frame({title, Card(title, Html("<p>{}</p>", text))}, query, status);
}

Page Show(History* history, Viewer viewer, const Principal& who, const Query& query) {
  if (history == nullptr) {
    return Notice(
        "This server keeps no history",
        Html("Start it with <code>--state-dir DIR</code> or <code>--database "
             "postgresql://...</code> to see "
             R"(reports and drift here. Its <a href="metrics">metrics</a> work without one.)"),
        query, 200);
  }
  const StatusOr<View> view = viewer(history->For(who), query);
  if (view.ok()) return Frame(*view, query);
  const Html why = Html::Text(Message(view.status()));
  if (absl::IsNotFound(view.status())) return Notice("Not found", why, query, 404);
  if (absl::IsInvalidArgument(view.status()))
    return Notice("This address is malformed", why, query, 400);
  return Notice("The history is unavailable", why, query, 503);
}

Page Script(std::string_view text, const Principal& /*who*/, const Query& /*query*/) {
  return {std::string(text), 200, "text/javascript; charset=utf-8"};
}

}  // namespace

void AddDashboard(History* history, HttpServer& server) {
  const std::map<std::string, Viewer> viewers = {{"/", OverviewView},
                                                 {"/reports", ReportsView},
                                                 {"/report", ReportView},
                                                 {"/run", RunView},
                                                 {"/runs", RunsView},
                                                 {"/compare", CompareView},
                                                 {"/regression", RegressionView},
                                                 {"/series", SeriesView}};
  for (const auto& [path, viewer] : viewers)
    server.AddForReaders(path, std::bind_front(Show, history, viewer));
  server.AddForReaders("/chart.min.js", std::bind_front(Script, kChartLibrary));
  server.AddForReaders("/charts.js", std::bind_front(Script, kChartScript));
  server.AddForReaders(".*", [](const Principal& /*who*/, const Query& query) {
    return Notice("Not found", Html("There is no such page."), query, 404);
  });
}

}  // namespace precision
