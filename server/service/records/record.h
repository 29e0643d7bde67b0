// A report, taken apart for the history's tables.
#pragma once

#include <absl/time/clock.h>
#include <google/protobuf/util/time_util.h>

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "precision/v1/precision.pb.h"
#include "server/service/database/database.h"

namespace precision {

inline constexpr int64_t kHourMicros = int64_t{3600} * 1'000'000;
inline constexpr int64_t kDayMicros = 24 * kHourMicros;

using google::protobuf::util::TimeUtil;

// The order of the builds before the first that states one.
inline constexpr int64_t kNoOrder = -9'000'000'000'000'000'000;

// A caller's time may be any number, so it is clamped to the years that a Timestamp allows.
int64_t ToMicros(google::protobuf::Timestamp time);

// The key of the result's series, had its output that name.
std::string SeriesKey(const v1::Subject& subject, const v1::PrecisionResult& result,
                      std::string_view output);

// The serialised report with only what the gate and the series read of it.
std::string Outline(v1::CheckReport report);

// How many roundings to its dtype the result's errors come to. At most 1 is never worse.
double RoundingsOf(const v1::PrecisionResult& result);

inline double HiddenShare(int64_t hidden, int64_t visible) {
  return hidden > 0 ? static_cast<double>(hidden) / static_cast<double>(hidden + visible) : 0;
}
// Whether a mask has come, or has grown by more than the lengths of a batch do by chance.
inline bool HidesMore(double share_before, double share_after) {
  return share_after > share_before &&
         (share_before == 0 || 2 * (1 - share_after) < 1 - share_before);
}

// An id that retries share: it depends on the request id, the subject and the outcome alone.
std::string RetryId(const v1::CheckReport& report);

// Whether the kernel crashed. Its one result then stands for all the outputs of the case.
bool IsCrash(const v1::CheckReport& report);

// Whether its tensors could not be compared, for a wrong shape or for want of an actual.
bool IsUncompared(const v1::PrecisionResult& result);

// Whether a search that lacks a finding shows it to be mended.
bool IsConclusive(const v1::Search& search);

// Equal for two runs of a case that judged the same outputs in the same way, whatever their shapes,
// and for two searches with one seed. Without a case's name, shapes are all that tell two cases
// apart, and so they count. It is kAnyCriteria if the check could not compare its tensors, and
// kCrashed if that is for a crash. It is kSearched for what is like no other run: a search's
// finding or trial, and a search that is unfinished.
std::string CriteriaKey(const v1::CheckReport& report);
inline constexpr std::string_view kAnyCriteria = "any";
inline constexpr std::string_view kCrashed = "crashed";
inline constexpr std::string_view kSearched = "searched";

// The error, a search's outcome, or the summary of the output that fared worst.
std::string Headline(const v1::CheckReport& report);

// The values of the column `trial`. Only a report with kNoTrial is listed and counted.
enum TrialKind : int64_t {
  kNoTrial = 0,
  kTrialInSeries = 1,  // A search's ordinary trial, if it has figures.
  kOtherTrial = 2,
};

struct Record {
  // One result of a report that has a build.
  struct Measurement {
    std::string series;  // Its key.
    std::string output;
    std::string shape;
    std::string dtype;
    std::string standard;
    std::string criteria;  // A hash.
    bool failed = false;
    bool rounded = false;  // Its error is at most one rounding.
    double hidden = 0;     // The share of its elements.
    std::optional<double> tolerance_used;
    std::optional<double> rmse;
    std::optional<double> max_abs_error;
  };

  // Takes the figures from a whole report. `body` is left for the caller, who may trim it first.
  explicit Record(const v1::CheckReport& report);

  std::string report_id;
  int64_t created;
  v1::Verdict verdict;
  // These, to `request_id`, are ColumnText.
  std::string project;
  std::string branch;
  std::string op;
  std::string device;
  std::string case_name;
  std::string build;
  std::string run_id;
  std::string search_id;  // Of the search that it is a trial of.
  std::string request_id;
  std::string message;
  std::string criteria;  // CriteriaKey, if it has a build.
  std::optional<int64_t> build_order;
  std::optional<double> tolerance_used;
  std::vector<Measurement> measurements;
  TrialKind trial = kNoTrial;
  std::optional<v1::Search> search;
  std::string body;     // The serialised CheckReport.
  std::string outline;  // Of the whole report, if the body must drop results.
};

}  // namespace precision
