#include "server/core/standards/shapes.h"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/core/base/text.h"

namespace precision {
namespace {

// The commonest slip is a raw float32 golden read as float16.
std::string DtypeAdvice(const Operand& suspect, std::string_view operand, const Operand& other) {
  const int64_t bits = ElementCount(suspect.shape) * suspect.dtype->bits;
  const int64_t count = ElementCount(other.shape);
  if (!suspect.raw || count == 0 || bits % count != 0 || bits / count == suspect.dtype->bits) {
    return "";
  }
  std::vector<std::string> fitting;
  for (const Dtype& dtype : AllDtypes()) {
    if (dtype.bits == bits / count && dtype.is_float() == suspect.dtype->is_float() &&
        fitting.size() < 2) {
      fitting.emplace_back(dtype.name);
    }
  }
  if (fitting.empty()) return "";
  return fmt::format("; the {} was read as {} and would fit as {}", operand, suspect.dtype->name,
                     Join(fitting, " or "));
}

std::string DescribeShapes(const Operand& one, std::string_view operand, const Operand& golden) {
  return fmt::format("the {} is {} and the golden is {}{}{}", operand, ShapeText(one.shape),
                     ShapeText(golden.shape), DtypeAdvice(golden, "golden", one),
                     DtypeAdvice(one, operand, golden));
}

// The extents that both shapes reach, if they have one rank.
std::optional<Dims> CommonCorner(const Dims& one, const Dims& other) {
  if (one.size() != other.size()) return std::nullopt;
  Dims corner(one.size());
  std::ranges::transform(one, other, corner.begin(), std::ranges::min);
  return corner;
}

bool JudgeRowShapes(const Operand& actual, const Operand& golden, SelectionPlan& selection,
                    Rules& rules) {
  // An argmax may have kept its axis on one side only.
  const auto keeps_axis = [](const Dims& one, const Dims& other) {
    return !one.empty() && one.back() == 1 && RowsOf(one) == other;
  };
  const bool kept =
      keeps_axis(golden.shape, actual.shape) || keeps_axis(actual.shape, golden.shape);
  selection.against_indices = golden.dtype->is_integral() && (actual.shape == golden.shape || kept);
  const bool one_in_golden = selection.against_indices && actual.shape.size() > golden.shape.size();
  selection.row_shape = one_in_golden ? golden.shape : RowsOf(golden.shape);
  const bool one_each = actual.shape == selection.row_shape;
  selection.rows = ElementCount(selection.row_shape);
  selection.chosen = one_each || actual.shape.empty() ? 1 : actual.shape.back();
  selection.candidates = one_in_golden || golden.shape.empty() ? 1 : golden.shape.back();
  const bool comparable =
      (selection.against_indices ||
       (!golden.shape.empty() && (one_each || RowsOf(actual.shape) == selection.row_shape))) &&
      // No indices at all are no choice among scores.
      (selection.chosen > 0 || ElementCount(golden.shape) == 0);
  rules.Require("shape", comparable)
      .Explain(fmt::format("the indices are {} and the golden is {}; each of its rows needs some",
                           ShapeText(actual.shape), ShapeText(golden.shape)));
  return comparable;
}

}  // namespace

bool JudgeShapes(const std::array<Operand, kOperands>& operands, Plan& plan, Rules& rules) {
  const auto& [actual, golden, baseline] = operands;
  Dims& compared = plan.scan.shape;
  compared = actual.shape;
  if (plan.shapes == Plan::Shapes::kSameRows)
    return JudgeRowShapes(actual, golden, std::get<Plan::SelectionJudge>(plan.judge).plan, rules);
  if (plan.shapes == Plan::Shapes::kAny) {
    const bool comparable = (ElementCount(actual.shape) == 0) == (ElementCount(golden.shape) == 0);
    Rule& rule = rules.Require("shape", comparable);
    if (!comparable) rule.Explain(DescribeShapes(actual, "actual", golden));
    return comparable;
  }
  const bool crops = plan.shapes == Plan::Shapes::kCropped;
  const std::optional<Dims> corner =
      crops ? CommonCorner(actual.shape, golden.shape) : std::nullopt;
  const bool actual_fits = corner || actual.shape == golden.shape;
  const bool baseline_fits =
      baseline.dtype == nullptr ||
      (corner ? CommonCorner(baseline.shape, *corner) == corner : baseline.shape == golden.shape);
  const bool comparable = actual_fits && baseline_fits;
  Rule& rule = rules.Require("shape", comparable && actual.shape == golden.shape);
  if (!rule.violated()) return comparable;
  rule.Explain(actual_fits && !baseline_fits ? DescribeShapes(baseline, "baseline", golden)
                                             : DescribeShapes(actual, "actual", golden));
  if (!comparable || !corner) return comparable;
  compared = *corner;
  if (ElementCount(compared) < ElementCount(golden.shape)) {
    rules.Guard(rule.Explain(rule.finding.note() + "; part of the golden was not compared"));
  } else {
    rule.Waive("the actual was cropped to the golden");
  }
  return true;
}

}  // namespace precision
