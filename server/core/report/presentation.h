// The words and the order in which every view shows a report. Text is not yet escaped.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "precision/v1/history.pb.h"
#include "precision/v1/precision.pb.h"
#include "server/core/base/status.h"
#include "server/core/base/text.h"

namespace precision {

// "PASS", "FAIL", "ERROR", or "NO ANSWER" for a check that the service did not judge.
std::string VerdictWord(v1::Verdict verdict);

// The project, op, case and device that are set.
std::string SubjectLine(const v1::Subject& subject);

// The same for a Series or a Drift, with its branch and output.
template <typename Series>
std::string SeriesLine(const Series& series) {
  std::vector<std::string> parts = {series.project(), series.branch(), series.op(),
                                    series.case_name(), series.device()};
  std::erase(parts, "");
  if (parts.empty() || series.output() != "output") parts.push_back(series.output());
  std::erase(parts, "");
  return Join(parts, " / ");
}

// "float16 [4, 8]".
std::string TypeText(const v1::PrecisionResult& result);

// "[0:64, 64:71]".
std::string BoxText(const v1::Diagnosis::Box& box);

// "2026-01-31 14:05:09", in UTC.
std::string TimeText(int64_t seconds);

// A level of the metric that drifted: an RMSE as a number, tolerance used as a percentage.
std::string LevelText(const v1::Drift& drift, double level);

// "3.1x", or "from 0".
std::string RiseText(double ratio);
inline std::string RiseText(const v1::Drift& drift) { return RiseText(drift.ratio()); }
// The first digits of a commit's hash, and any other build as it is.
std::string ShortBuild(const std::string& build);

// "3 series of matmul, softmax on npu-a rose 2.1x".
std::string RegressionLine(const v1::Regression& regression);

// "branch=main,build=r12", as a side is typed.
std::string SideText(const v1::Side& side);
StatusOr<v1::Side> ParseSide(std::string_view text);

struct ChangedCriteria {
  std::string text;       // "atol 0.01 to 0.1". Empty if they are the same.
  bool loosened = false;  // Or of another standard, which may be looser.
};
ChangedCriteria CriteriaChange(const v1::Criteria& before, const v1::Criteria& after);

// Such as "first bad build" and "criteria changed", where they apply.
std::vector<std::string> PointRemarks(const v1::Series& series, const v1::Series::Point& point);

// "rule: note" for each advisory which says that a wrong output could pass.
std::vector<std::string> Warnings(const v1::PrecisionResult& result);

// The names of those rules: " (warning: a, b)", or nothing.
std::string WarningNames(const v1::PrecisionResult& result);

// For a report that check_kernel found: when the kernel fails, and then how to repeat that.
std::vector<std::string> SearchLines(const v1::Subject& subject);
// Whether a label is among those lines.
bool IsSearchLabel(const v1::Subject& subject, std::string_view name);

// What a list says of a report: its search, its error, or the output that fared worst.
std::string ReportLine(const v1::CheckReport& report);

// "first divergence: NAME", or what else sums up a model's report.
std::string DivergenceLine(const v1::CheckReport& report);
// The last good output, what diverges, and the note. Any may be missing.
std::vector<std::string> DivergenceDetails(const v1::CheckReport& report);
// The first divergence, or every broken layer if they were judged alone.
std::vector<const v1::PrecisionResult*> Divergences(const v1::CheckReport& report);
// Such as "4 parts along axis 1"; empty for a result that had no parts.
std::string JoiningLine(const v1::PrecisionResult& result);
// A line for each side that has tensors with no partner, which names up to `most`.
std::vector<std::string> UnpartneredLines(const v1::CheckReport& report, size_t most);
// "good", "diverges", "downstream" or "not judged".
std::string StateWord(v1::Curve::State state);
// Empty for NaN.
std::string LayerErrorText(double error);

// Errors, failures, and then by falling tolerance_used.
std::vector<const v1::PrecisionResult*> WorstFirst(const v1::CheckReport& report);

struct ListedElement {
  std::string why;
  std::string place;   // "[3, 17]".
  std::string actual;  // With their bits, where only those differ.
  std::string golden;
  std::string baseline;
  std::string error;  // With its measure. Empty where it would mean nothing.
};

// "row [3, 17]: 0.41", with the part's note.
std::string PartText(const v1::Finding& finding, const v1::Part& part);

// The worst elements, then up to `per_rule` offenders of each broken rule.
std::vector<ListedElement> ListedElements(const v1::PrecisionResult& result, int per_rule);

}  // namespace precision
