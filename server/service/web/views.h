// The dashboard's pages. NOT_FOUND and INVALID_ARGUMENT are the address's fault.
#pragma once

#include <functional>
#include <string>

#include "server/service/history/caller_history.h"
#include "server/service/web/layout.h"

namespace precision {

// What one visitor may see.
struct Visit {
  CallerHistory history;
  std::function<bool(const std::string& digest)> is_stored;
  std::string server_flags;  // Those with which a command reaches this server.
};

StatusOr<View> OverviewView(const Visit& visit, const Query& query);
StatusOr<View> ReportsView(const Visit& visit, const Query& query);
StatusOr<View> ReportView(const Visit& visit, const Query& query);
StatusOr<View> RunView(const Visit& visit, const Query& query);
StatusOr<View> RunsView(const Visit& visit, const Query& query);
StatusOr<View> FlakyView(const Visit& visit, const Query& query);
StatusOr<View> CompareView(const Visit& visit, const Query& query);
StatusOr<View> RegressionView(const Visit& visit, const Query& query);
StatusOr<View> SeriesView(const Visit& visit, const Query& query);
StatusOr<View> OneSeriesView(const Visit& visit, const Query& query);

// The flaky cases that an address selects, for their page and for the overview.
StatusOr<v1::ListFlakyResponse> FlakyCases(const Visit& visit, const Query& query, int most);
Html FlakyTable(const v1::ListFlakyResponse& page);

}  // namespace precision
