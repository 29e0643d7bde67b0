#include "server/core/check/part_fault.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <string>
#include <vector>

#include "server/core/base/text.h"

namespace precision {
namespace {

// A part stands out if its error is this many times the best part's.
constexpr double kStandsOut = 2.5;
constexpr size_t kNamedParts = 6;
constexpr size_t kListedParts = 100;

std::set<int> WithMismatches(const PartErrors& errors, bool finite_too) {
  std::set<int> wrong;
  for (const auto& [number, part] : errors.parts) {
    if (part.nonfinite > 0 || (finite_too && part.mismatches > 0)) wrong.insert(number);
  }
  return wrong;
}

std::set<int> WithLargeErrors(const PartErrors& errors, const ScanPlan& plan) {
  const auto share = [](const PartErrors::Part& part) {
    return part.error.squares == 0
               ? 0
               : static_cast<double>(std::sqrt(part.error.squares / part.golden.squares));
  };
  double least = INFINITY;
  for (const auto& [number, part] : errors.parts) {
    if (part.golden.squares > 0) least = std::min(least, share(part));
  }
  if (!plan.judged->is_integral()) least = std::max(least, UnitOf(*plan.judged) / 2);
  std::set<int> wrong;
  for (const auto& [number, part] : errors.parts) {
    if (share(part) > kStandsOut * least) wrong.insert(number);
  }
  return wrong;
}

// Those that hold a row or an element that a broken rule names.
std::set<int> WithNamedRows(const PartMap& map, const v1::PrecisionResult& result) {
  std::set<int> wrong;
  const auto add = [&](const auto& coordinates) {
    if (coordinates.size() <= map.axis) return;
    int number = 0;
    for (int64_t left = coordinates[map.axis];
         number + 1 < std::ssize(map.extents) && left >= map.extents[number];)
      left -= map.extents[number++];
    wrong.insert(number);
  };
  for (const v1::Finding& finding : result.findings()) {
    if (finding.outcome() != v1::Finding::OUTCOME_VIOLATED || finding.rule() == "scales") continue;
    for (const v1::Part& part : finding.parts()) add(part.coordinates());
    for (const v1::Sample& sample : finding.samples()) add(sample.coordinates());
  }
  return wrong;
}

std::string InWords(const std::set<int>& wrong, const std::vector<std::string>& labels) {
  if (wrong.size() == labels.size()) return "every part";
  const size_t first = *wrong.begin();
  if (wrong.size() > 1 && first + wrong.size() == labels.size())
    return fmt::format("from {} on", labels[first]);
  std::vector<std::string> names;
  for (const int number : wrong) {
    if (names.size() < kNamedParts) names.push_back(labels[number]);
  }
  return Join(names) + (wrong.size() > kNamedParts
                            ? fmt::format(" and {} more", wrong.size() - kNamedParts)
                            : "");
}

}  // namespace

void NameWrongParts(const PartMap& map, const PartErrors* errors, const ScanPlan& plan,
                    v1::PrecisionResult& result) {
  std::set<int> wrong;
  if (errors != nullptr) {
    // Where a budget lets some mismatches pass, right parts have them too.
    wrong = WithMismatches(
        *errors, plan.rule.decides && plan.rule.budget == 0 && result.mismatch_count() > 0);
    if (wrong.empty() || !plan.rule.decides) wrong.merge(WithLargeErrors(*errors, plan));
  }
  if (wrong.empty() && errors == nullptr) wrong = WithNamedRows(map, result);
  if (wrong.empty()) return;
  v1::Joining& joining = *result.mutable_joining();
  joining.set_fault(InWords(wrong, map.labels));
  for (const int number : wrong) {
    if (static_cast<size_t>(joining.wrong_parts_size()) < kListedParts)
      joining.add_wrong_parts(number);
  }
}

}  // namespace precision
