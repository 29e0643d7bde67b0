// The parts that the dashboard's pages share.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "precision/v1/history.pb.h"
#include "server/core/report/html.h"
#include "server/service/records/reports.h"
#include "server/service/web/http_server.h"

namespace precision {

// A page's own content.
struct View {
  std::string title;
  Html body;
};

// The view under the navigation, whose links keep the filters in `query`. It names the projects of
// a visitor who has only some.
Page Frame(const View& view, const Principal& who, const Query& query, int status = 200);

// Empty if it is not there.
std::string Param(const Query& query, const std::string& name);

// Relative, so that the dashboard works below any prefix. Empty values are left out.
std::string Url(std::string_view page, const Query& query);
// `query` with `changes` made to it, and back on its first page.
Query With(Query query, const Query& changes);
Html Link(std::string_view page, const Query& query, std::string_view text);
Html ReportLink(const std::string& report_id, std::string_view text);

std::string Capitalised(std::string name);
// A commit's first digits, with the whole of it as the title.
Html BuildName(const std::string& build);
// The first few.
Html BuildNames(std::span<const std::string> builds);
// The reports of one build of a branch, among those whose names are exactly as in `within`.
Html BuildLink(const std::string& project, const std::string& branch, const std::string& build,
               const Query& within = {});
// Each choice is a value and its label.
Html Choice(const std::string& name, const std::string& chosen,
            const std::vector<std::pair<std::string, std::string>>& choices);

Html Card(std::string_view heading, const Html& body);
Html NextPage(std::string_view page, const Query& query, const std::string& token);
Html Time(int64_t seconds);

int64_t Total(const v1::Tally& tally);
// It never rounds up to 100%.
std::string PassRate(const v1::Tally& tally);
// A large figure that is a link, and the card for a row of those.
Html Count(std::string_view name, int64_t count, const std::string& url);
Html CountsCard(const Html& counts);
// Each count links to its reports among those that `query` selects.
Html Totals(const v1::Tally& tally, const Query& query, const Html& more = {});
Html RunsTable(const std::vector<RunLine>& runs);
Html DriftsTable(std::span<const v1::Drift> drifts);

Html SummariesTable(std::span<const v1::ReportSummary> summaries, std::string_view if_empty);
// Each cell links to the reports that `query` and its op and device select.
Html OpByDeviceTable(std::span<const v1::Run::Group> groups, const Query& query);

struct Chart {
  struct Point {
    std::string label;
    std::optional<double> value;
    std::string detail = {};
    std::string link = {};
    bool bad = false;  // With no value, it is drawn as a cross at the top.
  };
  struct Mark {
    size_t index;
    std::string label;
    const char* colour;  // A variable of the style sheet.
  };

  Html Render() const;

  std::string title;
  bool percent = false;
  std::vector<Point> points = {};
  std::vector<Mark> marks = {};
};

}  // namespace precision
