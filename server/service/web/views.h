// The dashboard's pages. NOT_FOUND and INVALID_ARGUMENT are the address's fault.
#pragma once

#include "server/service/history/history.h"
#include "server/service/web/layout.h"

namespace precision {

StatusOr<View> OverviewView(const History::Reader& history, const Query& query);
StatusOr<View> ReportsView(const History::Reader& history, const Query& query);
StatusOr<View> ReportView(const History::Reader& history, const Query& query);
StatusOr<View> RunView(const History::Reader& history, const Query& query);
StatusOr<View> RunsView(const History::Reader& history, const Query& query);
StatusOr<View> CompareView(const History::Reader& history, const Query& query);
StatusOr<View> RegressionView(const History::Reader& history, const Query& query);
// One series if there is an id, else a list of them.
StatusOr<View> SeriesView(const History::Reader& history, const Query& query);

}  // namespace precision
