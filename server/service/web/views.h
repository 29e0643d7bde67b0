// The dashboard's pages. NOT_FOUND and INVALID_ARGUMENT are the address's fault.
#pragma once

#include "server/service/history/history.h"
#include "server/service/web/layout.h"

namespace precision {

StatusOr<View> OverviewView(History& history, const Query& query);
StatusOr<View> ReportsView(History& history, const Query& query);
StatusOr<View> ReportView(History& history, const Query& query);
StatusOr<View> RunView(History& history, const Query& query);
StatusOr<View> RunsView(History& history, const Query& query);
StatusOr<View> CompareView(History& history, const Query& query);
StatusOr<View> RegressionView(History& history, const Query& query);
// One series if there is an id, else a list of them.
StatusOr<View> SeriesView(History& history, const Query& query);

}  // namespace precision
