#include "server/core/operands/scaling.h"

#include <utility>

#include "server/core/operands/scale_layout.h"

namespace precision {
namespace {

class Scaler {
 public:
  Scaler(const v1::Scaling& scaling, const Operand& operand, int64_t max_tensor_bytes)
      : scaling_(scaling),
        shape_(operand.shape),
        max_tensor_bytes_(max_tensor_bytes),
        quantisation_{.codes = operand.dtype,
                      .global_scale = scaling.has_global_scale() ? scaling.global_scale() : 1,
                      .block = OneBlock(shape_),
                      .swizzled = IsSwizzled(scaling)} {}

  const Quantisation& quantisation() const { return quantisation_; }

  Status AddScales(DeclaredTensor* tensor, Scales& out) {
    const auto global = static_cast<float>(quantisation_.global_scale);
    if (tensor == nullptr) {
      const Dtype& one = DtypeNamed("uint8");
      out.scales = Spread(AsFloats(MakeReader(BorrowBytes("\x01"), one, {}, {}), one, global),
                          sizeof(float), {shape_, quantisation_.block});
      return OkStatus();
    }
    ASSIGN_OR_RETURN(Readable scales, ResolveAlone(*tensor, max_tensor_bytes_, {}));
    const Dtype& dtype = *(quantisation_.scales = scales.operand.dtype);
    if (dtype.is_integral()) {
      return Invalid("{}: they are {}; declare the float type that their bits hold (--scale-dtype)",
                     tensor->context, dtype.name);
    }
    const Dims counts = scales.operand.shape;
    ASSIGN_OR_RETURN(quantisation_.block,
                     Within(tensor->context, BlockOf(scaling_, shape_, counts)));
    if (const std::string doubt = SecondReading(scaling_, shape_, counts); !doubt.empty())
      out.doubt = tensor->context + ": " + doubt;
    ASSIGN_OR_RETURN(out.scales, SpreadOver(*tensor, std::move(scales), scaling_.layout(),
                                            quantisation_.block, global));
    return OkStatus();
  }

  // Zero points have the blocks of the scales, unless one zero point serves the whole tensor.
  Status AddZeroPoints(DeclaredTensor& tensor, Scales& out) {
    quantisation_.has_zero_points = true;
    tensor.packing = PackingOf(scaling_, true);
    ASSIGN_OR_RETURN(Readable zeros,
                     ResolveAlone(tensor, max_tensor_bytes_, {quantisation_.codes->name}));
    const Dims& counts = zeros.operand.shape;
    Dims block = ElementCount(counts) == 1 ? OneBlock(shape_) : quantisation_.block;
    if (quantisation_.scales == nullptr && ElementCount(counts) != 1) {
      ASSIGN_OR_RETURN(block, Within(tensor.context, BlockOf(scaling_, shape_, counts)));
    }
    if (ElementCount(shape_) == 0) zeros.operand.shape = BlockMap::GridOf(shape_, block);
    ASSIGN_OR_RETURN(out.zero_points, SpreadOver(tensor, std::move(zeros), "", block, 1));
    return OkStatus();
  }

 private:
  StatusOr<SharedReader> SpreadOver(const DeclaredTensor& tensor, Readable values,
                                    std::string_view layout, const Dims& block,
                                    float factor) const {
    const Dtype& dtype = *values.operand.dtype;
    ASSIGN_OR_RETURN(PerBlock arranged,
                     Within(tensor.context, Arrange(std::move(values), layout, shape_, block,
                                                    tensor.stored.layout.bands)));
    return Spread(AsFloats(std::move(arranged.reader), dtype, factor), sizeof(float),
                  {shape_, arranged.block});
  }

  const v1::Scaling& scaling_;
  const Dims shape_;
  const int64_t max_tensor_bytes_;
  Quantisation quantisation_;
};

}  // namespace

StatusOr<Scales> ApplyScales(const DeclaredTensor& tensor, DeclaredTensor* scales,
                             DeclaredTensor* zero_points, int64_t max_tensor_bytes,
                             Readable& operand) {
  const v1::Scaling& scaling = tensor.declared->scaling();
  if (scales == nullptr && zero_points == nullptr && !scaling.has_global_scale()) {
    // Among several tensors, some may have no scales.
    const bool asked = !scaling.block().empty() || !scaling.layout().empty();
    if (asked && tensor.described.key().empty())
      return Invalid("{}: it has a block or a layout, but no scales", tensor.context);
    return Scales();
  }
  const Dtype& codes = *operand.operand.dtype;
  if (codes.is_complex()) return Invalid("{}: a complex tensor cannot have scales", tensor.context);
  Scaler scaler(scaling, operand.operand, max_tensor_bytes);
  Scales out;
  RETURN_IF_ERROR(scaler.AddScales(scales, out));
  if (zero_points != nullptr) RETURN_IF_ERROR(scaler.AddZeroPoints(*zero_points, out));
  operand.reader = Dequantise(std::move(operand.reader), codes, out.scales, out.zero_points);
  operand.operand = {&DtypeNamed("float32"), operand.operand.shape, false, scaler.quantisation()};
  return out;
}

}  // namespace precision
