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
StatusOr<View> KernelsView(const Visit& visit, const Query& query);
StatusOr<View> ReportsView(const Visit& visit, const Query& query);
StatusOr<View> ReportView(const Visit& visit, const Query& query);
StatusOr<View> RunView(const Visit& visit, const Query& query);
StatusOr<View> RunsView(const Visit& visit, const Query& query);
StatusOr<View> FlakyView(const Visit& visit, const Query& query);
StatusOr<View> CompareView(const Visit& visit, const Query& query);
StatusOr<View> RegressionView(const Visit& visit, const Query& query);
StatusOr<View> SeriesView(const Visit& visit, const Query& query);
StatusOr<View> OneSeriesView(const Visit& visit, const Query& query);

// The rest is what the overview shows of other pages.

// The flaky cases that an address selects, or with turning=1 those that keep turning.
StatusOr<v1::ListFlakyResponse> FlakyCases(const Visit& visit, const Query& query, int most);
Html FlakyTable(const v1::ListFlakyResponse& page);

StatusOr<v1::ListKernelsResponse> Kernels(const Visit& visit, const Query& query, int most);
// In any state, and on all pages.
int64_t KernelCount(const v1::ListKernelsResponse& page);
// A line for each kernel that fails, or has an open finding that is not known. Empty if none does.
Html OpenFindingsTable(const v1::ListKernelsResponse& page);

}  // namespace precision
