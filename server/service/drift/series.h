// Series and their drifts in the database. Errors are those of HistoryService.
//
// A write raises a series' revision. Its drift is worked out later and kept with the revision that
// it was worked out from, so that any replica can do the work, and none loses another's.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "precision/v1/history.pb.h"
#include "server/service/database/conditions.h"

namespace precision {

// Over the table of series.
Conditions Matching(const Database& database, const v1::SeriesFilter& filter);

// For a Series or a Drift, from a row that starts with the first ten columns of that table.
template <typename Message>
void SetIdentity(const Row& row, Message& out) {
  out.set_series_id(row.Text(0));
  out.set_project(row.Text(1));
  out.set_branch(row.Text(2));
  out.set_op(row.Text(3));
  out.set_device(row.Text(4));
  out.set_case_name(row.Text(5));
  out.set_output(row.Text(6));
  out.set_shape(row.Text(7));
  out.set_dtype(row.Text(8));
  out.set_standard(row.Text(9));
}

StatusOr<v1::ListSeriesResponse> ListSeries(Database& database,
                                            const v1::ListSeriesRequest& request);
StatusOr<v1::Series> GetSeries(Database& database, const v1::GetSeriesRequest& request,
                               double min_ratio);
// As of the last SaveAnalyses.
StatusOr<v1::ListDriftsResponse> ListDrifts(Database& database,
                                            const v1::ListDriftsRequest& request);

// Every step of each series that matches, with its evidence, as of the last SaveAnalyses.
StatusOr<std::vector<v1::Drift>> OpenDrifts(Database& database, const v1::SeriesFilter& filter);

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

// Analyses the first few changed series that match and whose ids are in the range, and moves its
// start past them. Their outputs' series under other standards come too, all in the order of ids.
StatusOr<std::vector<Analysis>> Analyse(Database& database, const v1::SeriesFilter& filter,
                                        KeyRange& range, double min_ratio);
Status SaveAnalyses(Database& database, const std::vector<Analysis>& analyses);

// Has the series that meet an SQL condition analysed again. It holds few locks, and waits for none.
Status Reanalyse(Database& database, const std::string& condition);
// Has every series analysed again if `min_ratio` is not the one that they were analysed with.
Status AdoptMinRatio(Database& database, double min_ratio);

}  // namespace precision
