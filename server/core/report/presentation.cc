#include "server/core/report/presentation.h"

#include <absl/time/time.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <optional>
#include <utility>

#include "server/core/base/numbers.h"
#include "server/core/base/wording.h"
#include "server/core/report/search_text.h"
#include "server/core/standards/standard.h"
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
  return drift.metric() == "tolerance_used" ? Percent(level) : Brief(level);
}

std::string RiseText(double ratio) {
  return std::isinf(ratio) ? "from 0"
         : ratio < 100     ? fmt::format("{:.3g}x", ratio)
                           : Brief(std::round(ratio)) + "x";
}

std::string ShortBuild(const std::string& build) {
  return build.size() >= 32 && std::ranges::all_of(build, absl::ascii_isxdigit)
             ? build.substr(0, 10)
             : build;
}

std::string RegressionLine(const v1::Regression& regression) {
  const auto some = [](const char* lead,
                       const google::protobuf::RepeatedPtrField<std::string>& names) {
    constexpr int kShown = 4;
    return names.empty()
               ? ""
               : lead + Join({names.begin(), names.begin() + std::min(names.size(), kShown)}) +
                     (names.size() > kShown ? " and others" : "");
  };
  std::vector<std::string> scope = {regression.project(), regression.branch()};
  std::erase(scope, "");
  return fmt::format("{}{} series{}{} rose {}", scope.empty() ? "" : Join(scope, " / ") + ": ",
                     regression.series_count(), some(" of ", regression.ops()),
                     some(" on ", regression.devices()), RiseText(regression.median_ratio()));
}

std::string SideText(const v1::Side& side) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : {std::pair("run=", side.run_id()),
                                    {"branch=", side.branch()},
                                    {"device=", side.device()},
                                    {"build=", side.build()}}) {
    if (!value.empty()) parts.push_back(name + value);
  }
  return Join(parts, ",");
}

StatusOr<v1::Side> ParseSide(std::string_view text) {
  v1::Side side;
  std::string* field = nullptr;
  for (const std::string_view part : Split(Trim(text), ',')) {
    const std::string_view name = part.substr(0, part.find('=') + 1);
    std::string* const named = name == "run="      ? side.mutable_run_id()
                               : name == "build="  ? side.mutable_build()
                               : name == "branch=" ? side.mutable_branch()
                               : name == "device=" ? side.mutable_device()
                                                   : nullptr;
    if (named != nullptr) {
      *(field = named) = part.substr(name.size());
    } else if (field != nullptr) {
      field->append(",").append(part);
    }
    if (field == nullptr || field->empty())
      return Invalid("\"{}\" is not run=ID, build=REV, branch=NAME or device=NAME", text);
  }
  return side;
}

ChangedCriteria CriteriaChange(const v1::Criteria& before, const v1::Criteria& after) {
  std::vector<std::string> changes;
  for (const auto& [name, one, other] :
       {std::tuple("standard", before.standard(), after.standard()),
        {"op type", before.op_type(), after.op_type()},
        {"judged as", before.judge_as(), after.judge_as()}}) {
    if (one != other && !one.empty() && !other.empty())
      changes.push_back(fmt::format("{} {} to {}", name, one, other));
  }
  bool loosened = !changes.empty();
  // A result that was cut down to fit its report has no parameters.
  if (before.standard() != after.standard() || before.params().empty() || after.params().empty())
    return {Join(changes), loosened};
  std::map<std::string, std::array<std::optional<double>, 2>> values;
  for (const auto& [name, value] : before.params()) values[name][0] = value;
  for (const auto& [name, value] : after.params()) values[name][1] = value;
  for (const auto& [name, sides] : values) {
    const auto& [one, other] = sides;
    const Effect effect = EffectOf(after.standard(), name);
    if (one == other || (!(one && other) && effect.unset == Effect::Unset::kUnknown)) continue;
    const auto [from, to] = BriefApart(one.value_or(NAN), other.value_or(NAN));
    changes.push_back(fmt::format("{} {} to {}", name, one ? from : "unset", other ? to : "unset"));
    loosened =
        loosened || (one && other ? (*other < *one) == effect.lower_loosens
                                  : other.has_value() == (effect.unset == Effect::Unset::kStrict));
  }
  return {Join(changes), loosened};
}

std::vector<std::string> PointRemarks(const v1::Series& series, const v1::Series::Point& point) {
  std::vector<std::string> remarks;
  if (series.has_drift() && point.build() == series.drift().first_bad_build())
    remarks.emplace_back("first bad build");
  if (std::ranges::count(series.drift().later_steps(), point.build(), &v1::Drift::first_bad_build) >
      0)
    remarks.emplace_back("a further step");
  if (point.criteria_changed())
    remarks.push_back("criteria changed" +
                      (point.criteria_change().empty() ? "" : ": " + point.criteria_change()));
  if (point.accepted())
    remarks.push_back("accepted as the norm" +
                      (point.accepted_by().empty() ? "" : " by " + point.accepted_by()));
  for (const Figure& figure : StandardNamed(series.standard()).figures) {
    const auto found = point.figures().find(std::string(figure.rule));
    if (found == point.figures().end()) continue;
    remarks.push_back(
        fmt::format("{} {}", figure.rule,
                    figure.is_ratio ? fmt::format("{:.5g}", found->second) : Brief(found->second)));
  }
  if (point.errors() > 0) remarks.push_back(fmt::format("{} with bad input", point.errors()));
  return remarks;
}

std::vector<std::string> Warnings(const v1::PrecisionResult& result) {
  std::vector<std::string> warnings;
  for (const v1::Finding& finding : result.findings()) {
    if (finding.blind()) warnings.push_back(finding.rule() + ": " + finding.note());
  }
  return warnings;
}

std::string WarningNames(const v1::PrecisionResult& result) {
  std::vector<std::string> names;
  for (const v1::Finding& finding : result.findings()) {
    if (finding.blind()) names.push_back(finding.rule());
  }
  return names.empty() ? "" : " (warning: " + Join(names) + ")";
}

bool IsSearchLabel(const v1::Subject& subject, std::string_view name) {
  return subject.found_by_search() && (name == "finding" || name == "replay");
}

std::vector<std::string> SearchLines(const v1::Subject& subject) {
  std::vector<std::string> lines;
  const auto& labels = subject.labels();
  if (!subject.found_by_search() || labels.count("finding") == 0) return lines;
  for (const std::string_view line : Split(labels.at("finding"), '\n')) lines.emplace_back(line);
  if (labels.count("replay") > 0)
    lines.push_back(fmt::format("Repeat with replay=\"{}\"", labels.at("replay")));
  return lines;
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

std::string ReportLine(const v1::CheckReport& report) {
  if (report.has_search()) return SearchHeadline(report.search());
  if (report.results().empty())
    return report.verdict() == v1::VERDICT_PASS ? "every output passes with no warning"
                                                : report.error();
  return report.has_curve() ? DivergenceLine(report) : WorstFirst(report)[0]->summary();
}

std::string DivergenceLine(const v1::CheckReport& report) {
  const v1::Curve& curve = report.curve();
  const auto count = [&](v1::Curve::State state) {
    return std::ranges::count(curve.states(), state);
  };
  if (report.divergence().order_unknown()) {
    return fmt::format(
        "{}, and none can be named the first",
        CountedOf(count(v1::Curve::STATE_DIVERGES), curve.outputs_size(), "output", "diverge"));
  }
  if (report.divergence().isolated()) {
    constexpr size_t kNamed = 8;
    std::vector<std::string> names;
    for (int i = 0;
         i < std::min(curve.states_size(), curve.outputs_size()) && names.size() <= kNamed; ++i) {
      if (curve.states(i) == v1::Curve::STATE_DIVERGES)
        names.push_back(names.size() < kNamed ? curve.outputs(i) : "...");
    }
    return fmt::format(
        "{}: {}",
        CountedOf(count(v1::Curve::STATE_DIVERGES), curve.outputs_size(), "output", "are broken"),
        Join(names));
  }
  if (report.has_divergence()) {
    const auto before =
        std::ranges::find(curve.states(), v1::Curve::STATE_DIVERGES) - curve.states().begin();
    return fmt::format("first divergence: {} (output {} of {})", report.divergence().output(),
                       before + 1, curve.outputs_size());
  }
  float largest = 0;
  for (const float error : curve.errors()) largest = std::max(largest, error);
  const int64_t good = count(v1::Curve::STATE_GOOD);
  return fmt::format("{}; the largest error is {}",
                     good == 1 ? "the one output does not diverge"
                               : fmt::format("none of {} outputs diverges", good),
                     LayerErrorText(largest));
}

std::vector<std::string> DivergenceDetails(const v1::CheckReport& report) {
  const v1::Divergence& divergence = report.divergence();
  std::vector<std::string> lines;
  if (!divergence.last_good_output().empty())
    lines.push_back("last good output: " + divergence.last_good_output());
  const std::vector<const v1::PrecisionResult*> broken = Divergences(report);
  const v1::PrecisionResult& first = broken.empty() || divergence.isolated()
                                         ? v1::PrecisionResult::default_instance()
                                         : *broken[0];
  std::vector<std::string> rules;
  for (const v1::Finding& finding : first.findings()) {
    if (finding.outcome() == v1::Finding::OUTCOME_VIOLATED) rules.push_back(finding.rule());
  }
  const auto is_about_the_error = [](const std::string& rule) {
    return rule == "growth" || rule == "max_error" || rule == "over_baseline";
  };
  if (first.nonfinite_mismatch_count() > 0) {
    lines.push_back(fmt::format("NaN or infinity appears on one side, in {} of {}",
                                first.nonfinite_mismatch_count(),
                                Counted(first.element_count(), "element")));
  } else if (!rules.empty() && std::ranges::none_of(rules, is_about_the_error)) {
    lines.push_back("it breaks " + Join(rules));
  } else if (divergence.has_error() && divergence.has_last_good_error()) {
    lines.push_back(fmt::format("the error goes from {} to {} of the golden's root mean square",
                                LayerErrorText(divergence.last_good_error()),
                                LayerErrorText(divergence.error())));
  }
  if (!divergence.note().empty()) lines.push_back(divergence.note());
  return lines;
}

std::vector<const v1::PrecisionResult*> Divergences(const v1::CheckReport& report) {
  const v1::Divergence& divergence = report.divergence();
  std::vector<const v1::PrecisionResult*> found;
  for (const v1::PrecisionResult& result : report.results()) {
    if (divergence.isolated()
            ? result.verdict() == v1::VERDICT_FAIL
            : !divergence.output().empty() && result.output() == divergence.output())
      found.push_back(&result);
  }
  return found;
}

std::string JoiningLine(const v1::PrecisionResult& result) {
  if (!result.has_joining()) return "";
  const std::string& join = result.joining().join();
  const int count = result.joining().part_count();
  const std::string parts = Counted(count, "part");
  return join == "sum"    ? fmt::format("the sum of {}", parts)
         : join == "last" ? fmt::format("the last of {}", parts)
         : join == "each"
             ? fmt::format("{} {}, along a new axis 0", count, count == 1 ? "copy" : "copies")
             : fmt::format("{} along axis {}", parts, join);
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
  const auto add = [&](const std::string& why, const v1::Sample& sample,
                       const std::string& measure) {
    const auto shown = [](const std::string& value, const std::string& bits) {
      return bits.empty() ? value : fmt::format("{} ({})", value, bits);
    };
    const std::string stored =
        sample.scale().empty()
            ? sample.actual_bits()
            : fmt::format("code {}, scale {}", sample.code().empty() ? "?" : sample.code(),
                          sample.scale());
    listed.push_back(
        {why, ShapeText(ToDims(sample.coordinates())), shown(sample.actual(), stored),
         shown(sample.golden(), sample.golden_bits()), sample.baseline(),
         sample.error() > 0 ? std::string(Trim(BriefError(sample.error()) + " " + measure)) : ""});
  };
  const v1::ErrorStats& stats = result.actual();
  const std::string own(StandardNamed(result.criteria().standard()).worst_elements);
  if (stats.worst_abs().error() > 0 && own.empty())
    add("worst absolute", stats.worst_abs(), "absolute");
  if (stats.worst_rel().error() > 0 && own.empty())
    add("worst relative", stats.worst_rel(), "relative");
  for (const v1::Finding& finding : result.findings()) {
    if (finding.outcome() != v1::Finding::OUTCOME_VIOLATED) continue;
    for (int i = 0; i < std::min(per_rule, finding.samples_size()); ++i) {
      add(i > 0                                           ? ""
          : !own.empty() && finding.rule() != "nonfinite" ? own
                                                          : "first " + finding.rule(),
          finding.samples(i), finding.sample_measure());
    }
  }
  return listed;
}

}  // namespace precision
