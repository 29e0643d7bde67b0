#include "server/core/check/measurement.h"

#include <array>
#include <utility>

#include "server/core/engine/distribution.h"
#include "server/core/engine/hidden.h"

namespace precision {
namespace {

constexpr int kMask = InputOf(v1::ROLE_MASK);

StatusOr<Measured> Scan(const Plan::ElementJudge& /*judge*/, const ScanPlan& plan,
                        ResolvedInputs& inputs, const Resources& resources) {
  ElementInputs scanned = {};
  for (int i = 0; i <= plan.candidates(); ++i) {
    const Operand& operand = inputs.operands[i];
    inputs.readers[i] =
        Crop(std::move(inputs.readers[i]), *operand.dtype, operand.shape, plan.shape);
    scanned[i] = inputs.readers[i].get();
  }
  const Dims& shape = inputs.operands[kActual].shape;
  if (inputs.broadcast[kMask]) {
    ASSIGN_OR_RETURN(ReaderPtr mask, inputs.Broadcast(kMask, shape));
    inputs.per_element[kMask] = Crop(std::move(mask), DtypeNamed("bool"), shape, plan.shape);
    scanned[kMask] = inputs.per_element[kMask].get();
  }
  for (const v1::Role role : plan.side_inputs) {
    const int input = InputOf(role);
    if (inputs.broadcast[input]) {
      ASSIGN_OR_RETURN(inputs.per_element[input], inputs.Broadcast(input, shape));
    }
    scanned[input] = inputs.per_element[input].get();
  }
  return ScanElements(plan, scanned, resources);
}

StatusOr<Measured> Scan(const Plan::DistributionJudge& /*judge*/, const ScanPlan& /*plan*/,
                        ResolvedInputs& inputs, const Resources& resources) {
  const Operand& actual = inputs.operands[kActual];
  const Operand& golden = inputs.operands[kGolden];
  std::array counts = {ElementCount(actual.shape), ElementCount(golden.shape)};
  if (inputs.broadcast[kMask]) {
    if (actual.shape != golden.shape) {
      return Invalid("mask: it cannot serve both the actual {} and the golden {}",
                     ShapeText(actual.shape), ShapeText(golden.shape));
    }
    ASSIGN_OR_RETURN(const ReaderPtr mask, inputs.Broadcast(kMask, actual.shape));
    const std::array readers = {&inputs.readers[kActual], &inputs.readers[kGolden]};
    const std::array dtypes = {actual.dtype, golden.dtype};
    ASSIGN_OR_RETURN(const int64_t visible,
                     KeepVisible(*mask, counts[0], readers, dtypes, resources));
    counts.fill(visible);
  }
  const auto sample = [&](int i) -> SampleInput {
    return {*inputs.readers[i], *inputs.operands[i].dtype, counts[i]};
  };
  return CompareDistributions({sample(kActual), sample(kGolden)}, resources);
}

StatusOr<Measured> Scan(const Plan::SelectionJudge& judge, const ScanPlan& /*plan*/,
                        ResolvedInputs& inputs, const Resources& resources) {
  const Operand& actual = inputs.operands[kActual];
  const Operand& golden = inputs.operands[kGolden];
  SelectionInputs selected{*inputs.readers[kActual], *actual.dtype, *inputs.readers[kGolden],
                           *golden.dtype};
  ReaderPtr mask;
  if (inputs.broadcast[kMask]) {
    const Dims& own = inputs.broadcast[kMask]->operand.shape;
    // For an argmax, a mask with the scores' last axis cut to 1 hides whole rows too.
    Dims slots = actual.shape;
    if (slots.size() < golden.shape.size() && own.size() == golden.shape.size()) slots.push_back(1);
    selected.masks_golden = !Broadcasts(own, slots) && Broadcasts(own, golden.shape);
    ASSIGN_OR_RETURN(mask, inputs.Broadcast(kMask, selected.masks_golden ? golden.shape : slots));
    selected.mask = mask.get();
  }
  return CompareSelections(judge.plan, selected, resources);
}

}  // namespace

StatusOr<Measured> Measure(const Plan& plan, ResolvedInputs& inputs, const Resources& resources) {
  return std::visit([&](const auto& judge) { return Scan(judge, plan.scan, inputs, resources); },
                    plan.judge);
}

StatusOr<Number> MeasureVerdict(Judgement& judgement, ResolvedInputs& inputs,
                                const Resources& resources) {
  // A layer's verdict depends on the others'.
  if (!judgement.comparable() || judgement.is_layer()) return NeedsReport();
  judgement.AskOnlyVerdict();
  const StatusOr<Measured> measured = Measure(judgement.plan(), inputs, resources);
  RETURN_IF_ERROR(measured.status());
  return judgement.ConcludeBriefly(*measured);
}

}  // namespace precision
