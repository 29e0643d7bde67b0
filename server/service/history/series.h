// Series and their drifts in the database. Errors are those of HistoryService.
//
// A write raises a series' revision. Its drift is worked out later and kept with the revision that
// it was worked out from, so that any replica can do the work, and none loses another's.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "precision/v1/history.pb.h"
#include "server/service/history/database.h"

namespace precision {

StatusOr<v1::ListSeriesResponse> ListSeries(Database& database,
                                            const v1::ListSeriesRequest& request);
StatusOr<v1::Series> GetSeries(Database& database, const v1::GetSeriesRequest& request,
                               double min_ratio);
// As of the last SaveAnalyses.
StatusOr<v1::ListDriftsResponse> ListDrifts(Database& database,
                                            const v1::ListDriftsRequest& request);

// Every step of each series that matches, with its evidence, as of the last SaveAnalyses.
StatusOr<std::vector<v1::Drift>> OpenDrifts(Database& database, const v1::SeriesFilter& filter);

StatusOr<v1::ListFlakyResponse> ListFlaky(Database& database, const v1::ListFlakyRequest& request);

struct DriftCount {
  std::string project;
  std::string op;
  std::string device;
  int64_t open = 0;
};
StatusOr<std::vector<DriftCount>> CountDrifts(Database& database);

struct Analysis {
  std::string series;
  int64_t revision = 0;
  std::optional<v1::Drift> drift;
};

// Both ends are left out.
struct KeyRange {
  std::string after;
  std::string before;
};

// Analyses the first few changed series that match and whose ids are in the range, in their order.
StatusOr<std::vector<Analysis>> Analyse(Database& database, const v1::SeriesFilter& filter,
                                        const KeyRange& range, double min_ratio);
Status SaveAnalyses(Database& database, const std::vector<Analysis>& analyses);
// Makes the level after each drift, which has its evidence, the norm of its series.
Status AcceptLevels(Database& database, std::span<const v1::Drift> drifts, int64_t now);
// Takes back the last of those, in the series that match, and counts them.
StatusOr<int64_t> UndoLatestAccept(Database& database, const v1::SeriesFilter& filter);

// Has every series analysed again if `min_ratio` is not the one that they were analysed with.
Status AdoptMinRatio(Database& database, double min_ratio);

}  // namespace precision
