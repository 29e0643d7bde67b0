#include "server/core/operands/resolution.h"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "server/core/operands/scale_layout.h"
#include "server/core/operands/scaling.h"

namespace precision {
namespace {

using Form = InputKind::Form;

DeclaredTensor* Find(DeclaredTensors& tensors, v1::Role role) {
  const auto found = std::ranges::find(tensors, InputOf(role), &DeclaredTensor::input);
  return found == tensors.end() ? nullptr : &*found;
}

StatusOr<Readable> ResolveBroadcast(DeclaredTensor& tensor, const Dims& output,
                                    int64_t max_tensor_bytes) {
  const InputKind& kind = AllInputs()[tensor.input];
  ASSIGN_OR_RETURN(Readable one,
                   ResolveAlone(tensor, max_tensor_bytes, {kind.usual_dtype, &output}));
  const Dtype& dtype = *one.operand.dtype;
  const bool flags = kind.form == Form::kFlags;
  if (dtype.is_integral() != flags) {
    return Invalid("{}: it is {}, and must be {}", tensor.context, dtype.name,
                   flags ? "bool or integers, with 0 where a position is hidden" : "floats");
  }
  one.reader = flags ? AsFlags(std::move(one.reader), dtype)
                     : AsMagnitudes(std::move(one.reader), dtype, tensor.context);
  return one;
}

using Kind = JoinRule::Kind;

// Whether the way that the parts are joined has a meaning for each input that has any.
Status CheckJoins(const DeclaredTensors& tensors) {
  for (const DeclaredTensor& tensor : tensors) {
    if (tensor.input < kOperands) continue;
    const bool scales = AllInputs()[tensor.input].form == Form::kScaling;
    const DeclaredTensor& operand =
        tensors[InputName(tensor.input).starts_with("golden") ? kGolden : kActual];
    if (scales && !operand.parts.empty() && operand.join.kind == Kind::kSum)
      return Invalid("{}: quantised parts cannot be added; dequantise them first", operand.context);
    if (tensor.parts.empty()) continue;
    if (tensor.join.kind == Kind::kSum)
      return Invalid("{}: it is in parts, and a sum needs one for the whole", tensor.context);
    if (scales && IsRearranged(operand.declared->scaling()))
      return Invalid("{}: swizzled or transposed scales cannot be joined", tensor.context);
  }
  return OkStatus();
}

// Joined scales fit only if each part but the last ends with a whole block.
Status CheckBlocks(const DeclaredTensor& tensor, const DeclaredTensor* scales,
                   const Operand& operand) {
  const PartMap& map = tensor.map;
  if (scales == nullptr || scales->map.seams == nullptr || map.seams == nullptr) return OkStatus();
  const int64_t block = operand.quantisation->block[map.axis];
  for (size_t i = 0; i + 1 < map.extents.size(); ++i) {
    if (i < scales->map.extents.size() && map.extents[i] == block * scales->map.extents[i])
      continue;
    return Invalid(
        "{}: the scales cannot be joined, as those of {} do not cover whole blocks of {} along "
        "axis {}",
        scales->context, map.labels[i], block, map.axis);
  }
  return OkStatus();
}

// How many copies there are under "each", or else 0.
int64_t Copies(const DeclaredTensors& tensors) {
  const auto found = std::ranges::find_if(tensors, [](const DeclaredTensor& tensor) {
    return tensor.input < kOperands && !tensor.parts.empty() && tensor.join.kind == Kind::kEach;
  });
  return found == tensors.end() ? 0 : std::ssize(found->parts);
}

}  // namespace

StatusOr<ResolvedInputs> ResolveInputs(DeclaredTensors& tensors, int64_t max_tensor_bytes) {
  const size_t operands = Find(tensors, v1::ROLE_BASELINE) != nullptr ? 3 : 2;
  RETURN_IF_ERROR(CheckJoins(tensors));
  for (const int operand : {kActual, kGolden})
    tensors[operand].packing = PackingOf(tensors[operand].declared->scaling(), false);
  ASSIGN_OR_RETURN(std::vector<Readable> readable,
                   ResolveTensors(std::span(tensors).first(operands), max_tensor_bytes,
                                  {tensors[kActual].declared->dtype()}));
  for (size_t i = 0; i < operands; ++i) {
    if (const int64_t copies = Copies(tensors); copies > 0 && tensors[i].parts.empty())
      readable[i] = Stacked(std::move(readable[i]), copies);
  }
  ResolvedInputs resolved;
  for (const auto& [operand, scales, zero_points] :
       {std::tuple(kActual, v1::ROLE_SCALES, v1::ROLE_ZERO_POINTS),
        {kGolden, v1::ROLE_GOLDEN_SCALES, v1::ROLE_GOLDEN_ZERO_POINTS}}) {
    ASSIGN_OR_RETURN(Scales applied,
                     ApplyScales(tensors[operand], Find(tensors, scales),
                                 Find(tensors, zero_points), max_tensor_bytes, readable[operand]));
    RETURN_IF_ERROR(
        CheckBlocks(tensors[operand], Find(tensors, scales), readable[operand].operand));
    resolved.per_element[InputOf(scales)] = std::move(applied.scales);
    resolved.per_element[InputOf(zero_points)] = std::move(applied.zero_points);
    if (resolved.doubt.empty()) resolved.doubt = std::move(applied.doubt);
  }
  for (size_t i = 0; i < operands; ++i) {
    resolved.operands[i] = std::move(readable[i].operand);
    resolved.readers[i] = std::move(readable[i].reader);
  }
  for (DeclaredTensor& tensor : tensors) {
    if (!AllInputs()[tensor.input].broadcasts()) continue;
    ASSIGN_OR_RETURN(resolved.broadcast[tensor.input],
                     ResolveBroadcast(tensor, resolved.operands[kActual].shape, max_tensor_bytes));
  }
  return resolved;
}

bool Broadcasts(const Dims& from, const Dims& to) {
  const size_t rank = std::max(from.size(), to.size());
  return std::ranges::equal(WithRank(from, rank), WithRank(to, rank),
                            [](int64_t one, int64_t other) { return one == other || one == 1; });
}

StatusOr<ReaderPtr> ResolvedInputs::Broadcast(int input, const Dims& shape) {
  Readable& one = *broadcast[input];
  const Dims& own = one.operand.shape;
  if (!Broadcasts(own, shape)) {
    return Invalid(
        "{}: its shape {} does not broadcast to the output's {}: from the last axis back, each "
        "extent must be the output's or 1",
        InputName(input), ShapeText(own), ShapeText(shape));
  }
  if (ElementCount(own) == ElementCount(shape)) return std::move(one.reader);
  const size_t rank = std::max(own.size(), shape.size());
  const Dims full = WithRank(shape, rank);
  return Spread(std::move(one.reader), AllInputs()[input].form == Form::kFlags ? 1 : sizeof(float),
                {full, BlockMap::GridOf(OneBlock(full), OneBlock(WithRank(own, rank)))});
}

}  // namespace precision
