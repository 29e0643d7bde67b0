#include "server/service/web/dashboard.h"

#include <functional>
#include <string_view>
#include <vector>

#include "server/core/base/address.h"
#include "server/core/base/escape.h"
#include "server/core/base/text.h"
#include "server/service/goldens/caller_goldens.h"
#include "server/service/web/filters.h"
#include "server/service/web/views.h"

namespace precision {

extern const std::string_view kChartLibrary;
extern const std::string_view kChartScript;

namespace {

struct Route {
  const char* path;
  StatusOr<View> (*viewer)(const Visit&, const Query&);
  // The filters that it obeys. It says so of any other in its address.
  std::string_view filters;
  bool has_form;
};

// The tests read the paths from here.
constexpr Route kRoutes[] = {
    {"/", OverviewView, "project branch op device days since until", true},
    {"/kernels", KernelsView, "project branch op device case state", true},
    {"/reports", ReportsView, "project branch op device case build run since until verdict", true},
    {"/runs", RunsView, "project branch op device build run since until run-verdict", true},
    {"/flaky", FlakyView, "project branch op device case since until", true},
    {"/series", SeriesView, "project branch op device case", true},
    {"/compare", CompareView, "base head project branch op device case since until", true},
    {"/report", ReportView, "", false},
    {"/run", RunView, "project branch", false},
    {"/regression", RegressionView, "project branch op device case", false}};
constexpr Route kOneSeries = {"/series", OneSeriesView, "", false};

View Notice(const char* title, const Html& text) {
  return {title, Card(title, Html("<p>{}</p>", text))};
}

// A server that listens on every address is best named as the visitor named it.
std::string ServerFlags(const Site& site, const Visitor& visitor) {
  HostPort place = ParseHostPort(site.grpc_address).value_or(HostPort());
  if (place.host == "0.0.0.0" || place.host == "::" || site.tls) {
    place.host = ParseHostPort(visitor.host)
                     .value_or(ParseHostPort(visitor.host + ":0").value_or(place))
                     .host;
  }
  return "--server " + ShellWord(ValidUtf8(place.Text())) + (site.tls ? " --tls" : "");
}

Page Show(const Site& site, const Route& listed, const Visitor& visitor, const Query& query) {
  if (site.history == nullptr) {
    return Frame(
        Notice(
            "This server keeps no history",
            Html("Start it with <code>--state-dir DIR</code> or <code>--database "
                 "postgresql://...</code> to see "
                 R"(reports and drift here. Its <a href="metrics">metrics</a> work without one.)")),
        visitor.who, query);
  }
  const Route& route =
      listed.viewer == SeriesView && !Param(query, "id").empty() ? kOneSeries : listed;
  const auto is_stored = [&](const std::string& digest) {
    return site.goldens != nullptr && CallerGoldens(*site.goldens, visitor.who).Holds(digest);
  };
  const Visit visit{{*site.history, visitor.who}, is_stored, ServerFlags(site, visitor)};
  const std::vector<std::string_view> filters = Split(route.filters, ' ');
  const StatusOr<Html> form = route.has_form ? FilterForm(visit.history, query, filters) : Html();
  const StatusOr<View> view =
      form.ok() ? route.viewer(visit, Heeded(query, filters)) : form.status();
  if (view.ok())
    return Frame({view->title, Html("{}{}{}", *form, UnheededNote(query, filters), view->body)},
                 visitor.who, query);
  const Html why = Html::Text(Message(view.status()));
  if (absl::IsNotFound(view.status()))
    return Frame(Notice("Not found", why), visitor.who, query, 404);
  if (!absl::IsInvalidArgument(view.status()) && !absl::IsResourceExhausted(view.status()))
    return Frame(Notice("The history is unavailable", why), visitor.who, query, 503);
  // The form stays, so that a slip can be mended.
  const View notice = Notice("This address cannot be shown", why);
  return Frame({notice.title, form.value_or(Html()) += notice.body}, visitor.who, query, 400);
}

Page Script(std::string_view text, const Visitor& /*visitor*/, const Query& /*query*/) {
  return {std::string(text), 200, "text/javascript; charset=utf-8"};
}

}  // namespace

void AddDashboard(const Site& site, HttpServer& server) {
  for (const Route& route : kRoutes)
    server.AddForReaders(route.path, std::bind_front(Show, site, route));
  server.AddForReaders("/chart.min.js", std::bind_front(Script, kChartLibrary));
  server.AddForReaders("/charts.js", std::bind_front(Script, kChartScript));
  server.AddForReaders(".*", [](const Visitor& visitor, const Query& query) {
    return Frame(Notice("Not found", Html("There is no such page.")), visitor.who, query, 404);
  });
}

}  // namespace precision
