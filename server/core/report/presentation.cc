#include "server/core/report/presentation.h"

#include <absl/time/time.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/core/base/numbers.h"
#include "server/core/tensor/shape.h"
#include "server/core/tensor/shape_message.h"

namespace precision {

std::string VerdictWord(v1::Verdict verdict) {
  switch (verdict) {
    case v1::VERDICT_PASS:
      return "PASS";
    case v1::VERDICT_FAIL:
      return "FAIL";
    case v1::VERDICT_ERROR:
      return "ERROR";
    default:
      return "NO ANSWER";
  }
}

std::string SubjectLine(const v1::Subject& subject) {
  std::vector<std::string> parts = {subject.project(), subject.op(), subject.case_name(),
                                    subject.device()};
  std::erase(parts, "");
  return Join(parts, " / ");
}

std::string TypeText(const v1::PrecisionResult& result) {
  if (result.dtype().empty()) return "";
  return result.dtype() + " " + ShapeText(ToDims(result.shape()));
}

std::string BoxText(const v1::Diagnosis::Box& box) {
  std::vector<std::string> ranges;
  for (int axis = 0; axis < std::min(box.begin_size(), box.end_size()); ++axis) {
    ranges.push_back(fmt::format("{}:{}", box.begin(axis), box.end(axis)));
  }
  return "[" + Join(ranges) + "]";
}

std::string TimeText(int64_t seconds) {
  return absl::FormatTime("%Y-%m-%d %H:%M:%S", absl::FromUnixSeconds(seconds), absl::UTCTimeZone());
}

std::string LevelText(const v1::Drift& drift, double level) {
  return drift.metric() == "rmse" ? Brief(level) : Percent(level);
}

std::string RiseText(const v1::Drift& drift) {
  return std::isinf(drift.ratio()) ? "from 0" : fmt::format("{:.3g}x", drift.ratio());
}

std::vector<std::string> PointRemarks(const v1::Series& series, const v1::Series::Point& point) {
  std::vector<std::string> remarks;
  if (series.has_drift() && point.build() == series.drift().first_bad_build())
    remarks.emplace_back("first bad build");
  if (point.criteria_changed()) remarks.emplace_back("criteria changed");
  return remarks;
}

std::vector<std::string> Warnings(const v1::PrecisionResult& result) {
  std::vector<std::string> warnings;
  for (const v1::Finding& finding : result.findings()) {
    if (finding.blind()) warnings.push_back(finding.rule() + ": " + finding.note());
  }
  return warnings;
}

std::string LayerErrorText(double error) {
  return std::isnan(error) ? "" : fmt::format("{:.3g}", error);
}

std::string StateWord(v1::Curve::State state) {
  return state == v1::Curve::STATE_GOOD         ? "good"
         : state == v1::Curve::STATE_DIVERGES   ? "diverges"
         : state == v1::Curve::STATE_DOWNSTREAM ? "downstream"
                                                : "not judged";
}

std::string DivergenceLine(const v1::CheckReport& report) {
  const v1::Curve& curve = report.curve();
  const auto count = [&](v1::Curve::State state) {
    return std::ranges::count(curve.states(), state);
  };
  if (report.divergence().order_unknown()) {
    return fmt::format("{} of {} outputs diverge, and none can be named the first",
                       count(v1::Curve::STATE_DIVERGES), curve.outputs_size());
  }
  if (report.has_divergence()) {
    const auto before =
        std::ranges::find(curve.states(), v1::Curve::STATE_DIVERGES) - curve.states().begin();
    return fmt::format("first divergence: {} (output {} of {})", report.divergence().output(),
                       before + 1, curve.outputs_size());
  }
  float largest = 0;
  for (const float error : curve.errors()) largest = std::max(largest, error);
  return fmt::format("none of {} outputs diverges; the largest error is {}",
                     count(v1::Curve::STATE_GOOD), LayerErrorText(largest));
}

std::vector<std::string> DivergenceDetails(const v1::Divergence& divergence) {
  std::vector<std::string> lines;
  if (!divergence.last_good_output().empty())
    lines.push_back("last good output: " + divergence.last_good_output());
  if (divergence.has_error() && divergence.has_last_good_error()) {
    lines.push_back(fmt::format("the error goes from {} to {} of the golden's root mean square",
                                LayerErrorText(divergence.last_good_error()),
                                LayerErrorText(divergence.error())));
  }
  if (!divergence.note().empty()) lines.push_back(divergence.note());
  return lines;
}

const v1::PrecisionResult* FirstDivergence(const v1::CheckReport& report) {
  const auto found = std::ranges::find(report.results(), report.divergence().output(),
                                       &v1::PrecisionResult::output);
  return found == report.results().end() || report.divergence().output().empty() ? nullptr
                                                                                 : &*found;
}

std::vector<std::string> UnpartneredLines(const v1::CheckReport& report, size_t most) {
  std::vector<std::string> lines;
  for (const v1::Verdict verdict : {v1::VERDICT_FAIL, v1::VERDICT_PASS}) {
    std::vector<std::string> names;
    size_t count = 0;
    for (const v1::PrecisionResult& result : report.results()) {
      if (result.criteria().standard().empty() && result.verdict() == verdict && ++count <= most)
        names.push_back(result.output());
    }
    if (count == 0) continue;
    lines.push_back(fmt::format("{} {}: {}{}", count,
                                verdict == v1::VERDICT_FAIL ? "in the golden with no actual"
                                                            : "not compared, for want of a golden",
                                Join(names), count > most ? ", ..." : ""));
  }
  return lines;
}

std::vector<const v1::PrecisionResult*> WorstFirst(const v1::CheckReport& report) {
  std::vector<const v1::PrecisionResult*> results(report.results().pointer_begin(),
                                                  report.results().pointer_end());
  std::ranges::stable_sort(results, std::greater(), [](const v1::PrecisionResult* result) {
    return std::pair(result->verdict(), result->tolerance_used());
  });
  return results;
}

std::string PartText(const v1::Finding& finding, const v1::Part& part) {
  return fmt::format("{} {}: {}", finding.rule() == "scales" ? "block" : "row",
                     ShapeText(ToDims(part.coordinates())),
                     part.note().empty() ? Brief(part.score()) : part.note());
}

std::vector<ListedElement> ListedElements(const v1::PrecisionResult& result, int per_rule) {
  std::vector<ListedElement> listed;
  const auto add = [&](const std::string& why, const v1::Sample& sample, bool with_error) {
    const auto shown = [](const std::string& value, const std::string& bits) {
      return bits.empty() ? value : fmt::format("{} ({})", value, bits);
    };
    const std::string stored =
        sample.scale().empty()
            ? sample.actual_bits()
            : fmt::format("code {}, scale {}", sample.code().empty() ? "?" : sample.code(),
                          sample.scale());
    listed.push_back({why, ShapeText(ToDims(sample.coordinates())), shown(sample.actual(), stored),
                      shown(sample.golden(), sample.golden_bits()), sample.baseline(),
                      with_error ? Brief(sample.error()) : ""});
  };
  const v1::ErrorStats& stats = result.actual();
  if (stats.worst_abs().error() > 0) add("worst absolute", stats.worst_abs(), true);
  if (stats.worst_rel().error() > 0) add("worst relative", stats.worst_rel(), true);
  for (const v1::Finding& finding : result.findings()) {
    if (finding.outcome() != v1::Finding::OUTCOME_VIOLATED) continue;
    for (int i = 0; i < std::min(per_rule, finding.samples_size()); ++i) {
      add(i == 0 ? "first " + finding.rule() : "", finding.samples(i),
          finding.samples(i).error() > 0);
    }
  }
  return listed;
}

}  // namespace precision
