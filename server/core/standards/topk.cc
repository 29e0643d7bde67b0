// Indices against the scores that they were chosen from, so that a tie may go either way.

#include <string_view>

#include "server/core/base/wording.h"
#include "server/core/standards/standard.h"

namespace precision {
namespace {

// `order_stated` says that the caller has decided whether the order matters.
void Judge(bool equal_nan, bool order_stated, const SelectionPlan& plan,
           const SelectionStats& stats, Rules& rules) {
  const auto none = [&](std::string_view name, const FaultyRows& faulty, std::string_view what) {
    Rule& rule = rules.AtMost(name, faulty.count, 0)
                     .Explain(CountedOf(faulty.count, plan.rows, "row", what));
    for (const auto& [index, excess, note] : faulty.worst)
      rule.AddPart(index, plan.row_shape, excess > 0 ? Number(excess) : std::nullopt, note);
  };
  if (!plan.against_indices) {
    if (!equal_nan)
      none("nonfinite", stats.nan, "have a NaN score (equal_nan=1 ranks it above every number)");
    none("indices", stats.indices, "have an index that cannot be right");
  }
  none("selection", stats.selection,
       plan.against_indices ? "hold other indices than the golden; with the scores as the golden, "
                              "ties may go either way"
                            : "leave out a better score than one that was chosen");
  if (plan.sorted) none("sorted", stats.order, "are out of order");
  rules.CountMismatches(stats.indices.count + stats.selection.count + stats.order.count);
  if (stats.reordered > 0 && (!order_stated || plan.row_shape.empty())) {
    rules.Warn("order_ignored",
               fmt::format(
                   "{}. Set sorted=1 if the order matters, as for a sort, token "
                   "ids or a list of argmaxes, and sorted=0 if not",
                   CountedOf(stats.reordered, plan.rows, "row",
                             plan.against_indices
                                 ? "hold the golden's indices in another order"
                                 : "hold every index, so only the order can be wrong, and it is")));
  }
  if (!plan.against_indices && plan.candidates == 1) {
    rules.Warn(
        "zeros_would_pass",
        "each row of the golden has one score, so index 0 always passes. If the golden holds "
        "indices, give it an integer dtype");
  }
}

Status MakePlan(const Setup& setup, Plan& plan) {
  const auto& dtypes = plan.scan.dtypes;
  if (!dtypes[kActual]->is_integral())
    return Invalid("the actual must hold indices, and is {}", dtypes[kActual]->name);
  if (dtypes[kGolden]->is_complex()) return Invalid("complex scores have no order");
  Parameters& parameters = setup.parameters;
  plan.shapes = Plan::Shapes::kSameRows;
  plan.judge =
      Plan::SelectionJudge{{.largest = parameters.Switch("largest"),
                            .sorted = parameters.Switch("sorted"),
                            .atol = parameters.Get("atol"),
                            .rtol = parameters.Get("rtol"),
                            .max_samples = plan.scan.max_samples},
                           std::bind_front(Judge, plan.scan.equal_nan, parameters.Given("sorted"))};
  return OkStatus();
}

}  // namespace

Standard TopkStandard() {
  return {"topk",
          "Each row of indices picks the best of the golden's scores, whichever way ties go.",
          {{"atol", {0}, "A score that is left out may beat a chosen one by this much."},
           {"rtol", {0}, "And by this share of the chosen one."},
           {"largest", {1}, "Whether higher scores are better.", true},
           {"sorted", {0}, "Require the best first.", true, kFloor},
           {kEqualNan.name, {0}, "Rank a NaN score above every number, instead of failing.", true}},
          MakePlan};
}

}  // namespace precision
