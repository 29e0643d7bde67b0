// One side of a comparison: which reports it stands for, and what they say of each output.

#pragma once

#include <array>
#include <map>
#include <string>

#include "precision/v1/history.pb.h"
#include "server/service/history/database.h"
#include "server/service/history/log_sum.h"
#include "server/service/history/record.h"

namespace precision {

// The project, op, device and case, then the output's name and its type. A check that had bad
// input, or that a search found, has neither of the last two.
using OutputKey = std::array<std::string, 6>;

// All the runs of one output.
struct OutputRuns {
  bool passed = false;  // Whether any run did.
  bool failed = false;
  std::string report_id;  // Of the latest failure, or else the latest run.
  std::string summary;
  // These are of the latest run.
  std::string device;
  std::string build;
  SeriesKeys series;
  std::string spelt_with_ending;
  v1::Criteria criteria;

  // The RMSE, the tolerance used and the largest error.
  std::array<LogSum, 3> figures = {};
};

using Outputs = std::map<OutputKey, OutputRuns>;

// Gives `side` the build that it stands for. With `across_devices`, keys have no device.
StatusOr<Outputs> ReadSide(Database& database, v1::ReportFilter filter, bool across_devices,
                           v1::Side& side);

// Renames each output that `side` spells with its file's ending, and `other` without it.
void SpellAlike(Outputs& side, const Outputs& other);

}  // namespace precision
