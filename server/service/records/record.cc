#include "server/service/records/record.h"

#include <fmt/ranges.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "server/core/base/escape.h"
#include "server/core/check/report_size.h"
#include "server/core/report/presentation.h"
#include "server/core/report/search_text.h"
#include "server/core/standards/standard.h"
#include "server/core/tensor/shape.h"
#include "server/core/tensor/shape_message.h"

namespace precision {
namespace {

constexpr size_t kMaxMessageBytes = 500;

// Maps are written in the order of their keys.
void AppendStably(const google::protobuf::MessageLite& message, std::string& out) {
  google::protobuf::io::StringOutputStream sink(&out);
  google::protobuf::io::CodedOutputStream stream(&sink);
  stream.SetSerializationDeterministic(true);
  stream.WriteVarint64(message.ByteSizeLong());
  message.SerializeWithCachedSizes(&stream);
}

std::string KeyOfCriteria(const v1::Criteria& criteria) {
  std::string params;
  for (const auto& [name, value] :
       std::map<std::string, double>(criteria.params().begin(), criteria.params().end())) {
    // A switch that is off says nothing, and a later release may add more of them. An optional
    // limit of 0 is still a limit.
    const Effect effect = EffectOf(criteria.standard(), name);
    if ((value != 0 || effect.unset == Effect::Unset::kLenient) && !effect.later_guard)
      params += fmt::format("{}={};", name, value);
  }
  return KeyOf({criteria.op_type(), criteria.judge_as(), params}).substr(0, 16);
}

std::optional<double> IfNumber(bool present, double value) {
  return present && !std::isnan(value) ? std::optional(value) : std::nullopt;
}

}  // namespace

int64_t ToMicros(google::protobuf::Timestamp time) {
  time.set_seconds(std::clamp(time.seconds(), int64_t{TimeUtil::kTimestampMinSeconds},
                              int64_t{TimeUtil::kTimestampMaxSeconds}));
  time.set_nanos(std::clamp(time.nanos(), 0, 999'999'999));
  return TimeUtil::TimestampToMicroseconds(time);
}

std::string SeriesKey(const v1::Subject& subject, const v1::PrecisionResult& result,
                      std::string_view output) {
  return KeyOf({ColumnText(subject.project()), ColumnText(subject.branch()),
                ColumnText(subject.op()), ColumnText(subject.device()),
                ColumnText(subject.case_name()), ColumnText(output),
                ShapeText(ToDims(result.shape())), result.dtype(), result.criteria().standard()});
}

std::string Outline(v1::CheckReport report) {
  report.clear_curve();
  report.clear_notes();
  for (v1::PrecisionResult& result : *report.mutable_results()) {
    if (StandardNamed(result.criteria().standard()).figures.empty()) result.clear_findings();
    result.clear_diagnosis();
    result.clear_baseline();
    result.clear_inputs();
    result.mutable_actual()->clear_worst_rel();
  }
  return report.SerializeAsString();
}

double RoundingsOf(const v1::PrecisionResult& result) {
  // If there are fewer elements than this, each may by chance be nearly a whole step off.
  constexpr int64_t kMany = 64;
  const v1::ErrorStats& errors = result.actual();
  if (errors.has_max_abs_error() && errors.max_abs_error() == 0) return 0;
  const std::string& judged = result.criteria().judge_as();
  const Dtype* const dtype = FindDtype(judged.empty() ? result.dtype() : judged).value_or(nullptr);
  const double golden = std::abs(std::strtod(errors.worst_abs().golden().c_str(), nullptr));
  if (dtype == nullptr || !dtype->is_float() || !(golden > 0) || !errors.has_mean_rel_error())
    return INFINITY;
  // Rounding to nearest has a mean of 0.36 units, and truncation twice that.
  const double mean = errors.mean_rel_error() / (result.element_count() < kMany ? 2 : 0.5);
  return std::max(errors.max_abs_error() / golden / 2, mean) / UnitOf(*dtype);
}

std::string RetryId(const v1::CheckReport& report) {
  std::string outcome;
  AppendStably(report.subject(), outcome);
  for (const v1::PrecisionResult& result : report.results()) AppendStably(result, outcome);
  return KeyOf({report.request_id(), report.error(), outcome});
}

bool IsCrash(const v1::CheckReport& report) {
  return std::ranges::any_of(report.results(), &v1::PrecisionResult::has_crash_log);
}

bool IsUncompared(const v1::PrecisionResult& result) {
  if (result.has_crash_log()) return true;
  return std::ranges::any_of(result.findings(), [](const v1::Finding& finding) {
    return finding.outcome() == v1::Finding::OUTCOME_VIOLATED &&
           (finding.rule() == "shape" || finding.rule() == "missing");
  });
}

bool IsConclusive(const v1::Search& search) {
  return search.coverage().complete() && (search.outcome() == v1::Search::OUTCOME_PASSED ||
                                          search.outcome() == v1::Search::OUTCOME_FAILED);
}

std::string CriteriaKey(const v1::CheckReport& report) {
  if (report.subject().found_by_search() || !report.subject().search_id().empty() ||
      report.search().outcome() == v1::Search::OUTCOME_UNFINISHED)
    return std::string(kSearched);
  if (report.has_search()) return fmt::format("seed {}", report.search().seed());
  if (IsCrash(report)) return std::string(kCrashed);
  if (report.verdict() == v1::VERDICT_ERROR || std::ranges::any_of(report.results(), IsUncompared))
    return std::string(kAnyCriteria);
  std::set<std::string> outputs;
  for (const v1::PrecisionResult& result : report.results()) {
    if (!result.has_criteria()) continue;
    outputs.insert(
        fmt::format("{}:{}:{}:{}", result.criteria().standard(), KeyOfCriteria(result.criteria()),
                    report.subject().case_name().empty() ? ShapeText(ToDims(result.shape())) : "",
                    result.output()));
  }
  return KeyOf({fmt::format("{}", fmt::join(outputs, "\n"))}).substr(0, 16);
}

std::string Headline(const v1::CheckReport& report) {
  if (report.has_search()) return SearchHeadline(report.search());
  if (const auto lines = SearchLines(report.subject()); !lines.empty()) return lines[0];
  if (report.results().empty() || !report.error().empty()) return report.error();
  if (report.divergence().isolated()) return DivergenceLine(report);
  if (!report.divergence().output().empty())
    return "first divergence: " + report.divergence().output();
  const auto worst = std::ranges::max_element(report.results(), {}, [](const auto& result) {
    return std::tuple(result.verdict(),
                      !WarningNames(result).empty() && result.verdict() == v1::VERDICT_PASS,
                      result.tolerance_used());
  });
  return (report.results_size() == 1 ? "" : worst->output() + " ") + worst->summary() +
         WarningNames(*worst);
}

Record::Record(const v1::CheckReport& report)
    : report_id(report.report_id()),
      created(ToMicros(report.create_time())),
      verdict(report.verdict()),
      project(ColumnText(report.subject().project())),
      branch(ColumnText(report.subject().branch())),
      op(ColumnText(report.subject().op())),
      device(ColumnText(report.subject().device())),
      case_name(ColumnText(report.subject().case_name())),
      build(ColumnText(report.subject().build())),
      run_id(ColumnText(report.subject().run_id())),
      search_id(ColumnText(report.subject().search_id())),
      request_id(ColumnText(report.request_id())),
      message(ColumnText(Abbreviate(Headline(report), kMaxMessageBytes))) {
  if (report.ByteSizeLong() > kMaxReportBytes) outline = Outline(report);
  if (!build.empty()) criteria = CriteriaKey(report);
  if (report.subject().has_build_order()) build_order = report.subject().build_order();
  for (const v1::PrecisionResult& result : report.results()) {
    const std::optional<double> used =
        IfNumber(result.has_tolerance_used(), result.tolerance_used());
    tolerance_used = std::max(tolerance_used, used);
    if (build.empty() || report.subject().found_by_search() || result.criteria().standard().empty())
      continue;
    measurements.push_back({.series = SeriesKey(report.subject(), result, result.output()),
                            .output = ColumnText(result.output()),
                            .shape = ShapeText(ToDims(result.shape())),
                            .dtype = result.dtype(),
                            .standard = result.criteria().standard(),
                            .criteria = KeyOfCriteria(result.criteria()),
                            .failed = result.verdict() != v1::VERDICT_PASS,
                            .rounded = RoundingsOf(result) <= 1,
                            .hidden = HiddenShare(result.hidden_count(), result.element_count()),
                            .tolerance_used = used,
                            .rmse = IfNumber(result.actual().has_rmse(), result.actual().rmse()),
                            .max_abs_error = IfNumber(result.actual().has_max_abs_error(),
                                                      result.actual().max_abs_error())});
  }
  if (!search_id.empty()) trial = measurements.empty() ? kOtherTrial : kTrialInSeries;
  if (report.has_search()) search = report.search();
}

}  // namespace precision
