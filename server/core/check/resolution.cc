#include "server/core/check/resolution.h"

#include <algorithm>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/core/base/escape.h"
#include "server/core/base/text.h"
#include "server/core/check/inputs.h"
#include "server/core/tensor/shape_message.h"
#include "server/core/tensor/strided_reader.h"

namespace precision {
namespace {

constexpr std::string_view kSwizzled = "128x4";
constexpr std::string_view kRowMajor = "row_major";
constexpr int64_t kTileRows = 128;
constexpr int64_t kTileColumns = 4;

Dims WithRank(const Dims& shape, size_t rank) {
  Dims longer(rank - std::min(rank, shape.size()), 1);
  longer.insert(longer.end(), shape.begin(), shape.end());
  return longer;
}

Dims Whole(Dims shape) {
  for (int64_t& extent : shape) extent = std::max<int64_t>(extent, 1);
  return shape;
}

// `counts` is the shape of the scales.
StatusOr<Dims> BlockOf(const v1::Scaling& scaling, const Dims& shape, const Dims& counts) {
  if (scaling.block_size() > std::ssize(shape)) {
    return Invalid("the block {} has more axes than the tensor {}",
                   ShapeText(ToDims(scaling.block())), ShapeText(shape));
  }
  if (!scaling.block().empty()) return WithRank(ToDims(scaling.block()), shape.size());
  if (scaling.layout() == kSwizzled)
    return Invalid("the layout {} needs the block (--block)", kSwizzled);
  Dims block = Whole(shape);
  if (ElementCount(counts) == 1 || ElementCount(shape) == 0) return block;
  const Dims aligned = WithRank(counts, shape.size());
  for (size_t axis = 0; axis < aligned.size(); ++axis) {
    if (aligned.size() > shape.size() || aligned[axis] == 0 || shape[axis] % aligned[axis] != 0) {
      return Invalid(
          "the shape {} does not divide the tensor's {} evenly; state the block (--block)",
          ShapeText(counts), ShapeText(shape));
    }
    block[axis] /= aligned[axis];
  }
  return block;
}

// [batch, rows, columns] of a grid of scales: as one matrix, or as one for each leading index.
std::array<Dims, 2> Matrices(const Dims& grid) {
  const Dims full = WithRank(grid, 2);
  const int64_t batch = ElementCount({full.begin(), full.end() - 2});
  return {Dims{1, batch * full.end()[-2], full.back()}, Dims{batch, full.end()[-2], full.back()}};
}

Dims Padded(const Dims& matrices) {
  return {matrices[0], DivideUp(matrices[1], kTileRows) * kTileRows,
          DivideUp(matrices[2], kTileColumns) * kTileColumns};
}

StatusOr<ReaderPtr> Unswizzle(ReaderPtr stored, const Operand& scales, const Dims& grid,
                              MemoryPool* bands) {
  const Dtype& dtype = *scales.dtype;
  const int64_t count = ElementCount(scales.shape);
  for (const Dims& matrices : Matrices(grid)) {
    const Dims padded = Padded(matrices);
    if (ElementCount(padded) != count) continue;
    if (count == 0) return stored;
    // A tile of 128 x 4 holds rows 0, 32, 64 and 96, then 1, 33, 65 and 97, and so on.
    const int64_t tiles = padded[2] / kTileColumns;
    return Crop(MakeStridedReader(std::move(stored), dtype.bytes(),
                                  {padded[0] * padded[1] / kTileRows, 4, 32, tiles, kTileColumns},
                                  {.strides = {tiles * 512, 4, 16, 512, 1}, .bands = bands}),
                dtype, padded, matrices);
  }
  const Dims padded = Padded(Matrices(grid)[0]);
  return Invalid("there are {}, and the layout {} pads {} to [{}, {}], which is {}", count,
                 kSwizzled, ShapeText(grid), padded[1], padded[2], ElementCount(padded));
}

// Any shape will do that lists the blocks row-major.
Status CheckCount(const Dims& counts, const Dims& grid, const Dims& shape, const Dims& block) {
  const auto squeezed = [](Dims dims) { return std::erase(dims, 1), dims; };
  const Dims given = squeezed(counts);
  const int64_t count = ElementCount(counts);
  if (count == ElementCount(grid) &&
      (count == 0 || given.size() <= 1 || given.back() == squeezed(grid).back() ||
       squeezed(grid).size() == 1))
    return OkStatus();
  return Invalid(
      "there are {} in the shape {}, and blocks of {} in the tensor {} need {} in the shape {}{}",
      count, ShapeText(counts), ShapeText(block), ShapeText(shape), ElementCount(grid),
      ShapeText(grid),
      count != ElementCount(grid) && count == ElementCount(Padded(Matrices(grid)[0]))
          ? "; that many would fit the layout 128x4 (--scale-layout)"
          : "");
}

class Resolver {
 public:
  Resolver(DeclaredTensors& tensors, int64_t max_tensor_bytes)
      : tensors_(tensors), max_tensor_bytes_(max_tensor_bytes) {}

  StatusOr<ResolvedInputs> Run() {
    const size_t operands = Find(v1::ROLE_BASELINE) != nullptr ? 3 : 2;
    ASSIGN_OR_RETURN(std::vector<Readable> readable,
                     ResolveTensors(std::span(tensors_).first(operands), max_tensor_bytes_,
                                    {tensors_[kActual].declared->dtype()}));
    for (size_t i = 0; i < operands; ++i) {
      resolved_.operands[i] = std::move(readable[i].operand);
      resolved_.readers[i] = std::move(readable[i].reader);
    }
    RETURN_IF_ERROR(Scale(kActual, Find(v1::ROLE_SCALES), Find(v1::ROLE_ZERO_POINTS)));
    RETURN_IF_ERROR(
        Scale(kGolden, Find(v1::ROLE_GOLDEN_SCALES), Find(v1::ROLE_GOLDEN_ZERO_POINTS)));
    if (DeclaredTensor* const mask = Find(v1::ROLE_MASK)) {
      ASSIGN_OR_RETURN(resolved_.mask, ResolveAlone(*mask, {"bool", "--mask-dtype",
                                                            &resolved_.operands[kActual].shape}));
      if (const Dtype& dtype = *resolved_.mask->operand.dtype; !dtype.is_integral()) {
        return Invalid(
            "{}: it is {}, and must be bool or integers, with 0 where a position is hidden",
            mask->context, dtype.name);
      }
    }
    return std::move(resolved_);
  }

 private:
  DeclaredTensor* Find(v1::Role role) const {
    const auto found = std::ranges::find(tensors_, InputOf(role), &DeclaredTensor::input);
    return found == tensors_.end() ? nullptr : &*found;
  }

  StatusOr<Readable> ResolveAlone(DeclaredTensor& tensor, const Fallback& fallback) const {
    ASSIGN_OR_RETURN(std::vector<Readable> one,
                     ResolveTensors({&tensor, 1}, max_tensor_bytes_, fallback));
    if (one[0].operand.dtype->is_complex()) return Invalid("{}: it is complex", tensor.context);
    return std::move(one[0]);
  }

  StatusOr<SharedReader> SpreadScales(DeclaredTensor* tensor, const v1::Scaling& scaling,
                                      const Dims& shape, Quantisation& quantisation) const {
    const auto global = static_cast<float>(quantisation.global_scale);
    if (tensor == nullptr) {
      const Dtype& one = DtypeNamed("uint8");
      quantisation.block = Whole(shape);
      return Spread(AsFloats(MakeReader(BorrowBytes("\x01"), one, {}, {}), one, global),
                    sizeof(float), {shape, quantisation.block});
    }
    ASSIGN_OR_RETURN(Readable scales,
                     ResolveAlone(*tensor, {"", tensor->input == InputOf(v1::ROLE_SCALES)
                                                    ? "--scale-dtype"
                                                    : "--golden-scale-dtype"}));
    const Dtype& dtype = *(quantisation.scales = scales.operand.dtype);
    if (dtype.is_integral()) {
      return Invalid("{}: they are {}; declare the float type that their bits hold (--scale-dtype)",
                     tensor->context, dtype.name);
    }
    ASSIGN_OR_RETURN(quantisation.block,
                     Within(tensor->context, BlockOf(scaling, shape, scales.operand.shape)));
    const Dims grid = BlockMap::GridOf(shape, quantisation.block);
    if (quantisation.swizzled) {
      ASSIGN_OR_RETURN(scales.reader,
                       Within(tensor->context, Unswizzle(std::move(scales.reader), scales.operand,
                                                         grid, tensor->stored.layout.bands)));
    } else {
      RETURN_IF_ERROR(Within(tensor->context,
                             CheckCount(scales.operand.shape, grid, shape, quantisation.block)));
    }
    return Spread(AsFloats(std::move(scales.reader), dtype, global), sizeof(float),
                  {shape, quantisation.block});
  }

  // They follow the blocks of the scales, unless there is only one.
  StatusOr<SharedReader> SpreadZeroPoints(DeclaredTensor& tensor, const v1::Scaling& scaling,
                                          const Dims& shape,
                                          const Quantisation& quantisation) const {
    ASSIGN_OR_RETURN(Readable zeros, ResolveAlone(tensor, {quantisation.codes->name}));
    const Dims& counts = zeros.operand.shape;
    Dims block = ElementCount(counts) == 1 ? Whole(shape) : quantisation.block;
    if (quantisation.scales == nullptr && ElementCount(counts) != 1) {
      ASSIGN_OR_RETURN(block, Within(tensor.context, BlockOf(scaling, shape, counts)));
    }
    if (ElementCount(shape) > 0)
      RETURN_IF_ERROR(
          Within(tensor.context, CheckCount(counts, BlockMap::GridOf(shape, block), shape, block)));
    return Spread(AsFloats(std::move(zeros.reader), *zeros.operand.dtype, 1), sizeof(float),
                  {shape, block});
  }

  Status Scale(int index, DeclaredTensor* scales, DeclaredTensor* zero_points) {
    const DeclaredTensor& tensor = tensors_[index];
    const v1::Scaling& scaling = tensor.declared->scaling();
    if (scales == nullptr && zero_points == nullptr && !scaling.has_global_scale()) {
      // Among several tensors, some may have no scales.
      const bool asked = !scaling.block().empty() || !scaling.layout().empty();
      return asked && tensor.described.key().empty()
                 ? Invalid("{}: it has a block or a layout, but no scales", tensor.context)
                 : OkStatus();
    }
    Operand& operand = resolved_.operands[index];
    if (operand.dtype->is_complex())
      return Invalid("{}: a complex tensor cannot have scales", tensor.context);
    Quantisation quantisation{
        .codes = operand.dtype,
        .global_scale = scaling.has_global_scale() ? scaling.global_scale() : 1,
        .has_zero_points = zero_points != nullptr,
        .swizzled = scaling.layout() == kSwizzled};
    ASSIGN_OR_RETURN(const SharedReader spread,
                     SpreadScales(scales, scaling, operand.shape, quantisation));
    SharedReader zeros;
    if (zero_points != nullptr) {
      ASSIGN_OR_RETURN(zeros, SpreadZeroPoints(*zero_points, scaling, operand.shape, quantisation));
    }
    resolved_.readers[index] =
        Dequantise(std::move(resolved_.readers[index]), *operand.dtype, spread, zeros);
    operand = {&DtypeNamed("float32"), operand.shape, false, std::move(quantisation)};
    if (index == kActual)
      std::tie(resolved_.scales, resolved_.zero_points) = std::tie(spread, zeros);
    return OkStatus();
  }

  DeclaredTensors& tensors_;
  const int64_t max_tensor_bytes_;
  ResolvedInputs resolved_;
};

}  // namespace

Status ValidateScaling(const v1::Scaling& scaling) {
  const std::string& layout = scaling.layout();
  if (!layout.empty() && layout != kSwizzled && layout != kRowMajor) {
    return Invalid("unknown scale layout \"{}\"; the layouts are {}, {}", Abbreviate(layout, 40),
                   kRowMajor, kSwizzled);
  }
  if (scaling.block_size() > kMaxRank ||
      std::ranges::any_of(scaling.block(), [](int64_t n) { return n < 1 || n > kMaxElements; })) {
    return Invalid("a block has at most {} extents, each from 1 to {}", kMaxRank, kMaxElements);
  }
  const double global = std::abs(scaling.global_scale());
  if (scaling.has_global_scale() && !(global >= std::numeric_limits<float>::min() &&
                                      global <= std::numeric_limits<float>::max())) {
    return Invalid("the global scale is {}, and must be a normal float32", scaling.global_scale());
  }
  return OkStatus();
}

StatusOr<ResolvedInputs> ResolveInputs(DeclaredTensors& tensors, int64_t max_tensor_bytes) {
  return Resolver(tensors, max_tensor_bytes).Run();
}

bool Broadcasts(const Dims& from, const Dims& to) {
  const size_t rank = std::max(from.size(), to.size());
  return std::ranges::equal(WithRank(from, rank), WithRank(to, rank),
                            [](int64_t one, int64_t other) { return one == other || one == 1; });
}

StatusOr<ReaderPtr> SpreadMask(Readable mask, const Dims& shape) {
  const Dims& own = mask.operand.shape;
  if (!Broadcasts(own, shape)) {
    return Invalid(
        "mask: its shape {} does not broadcast to the output's {}: from the last axis back, each "
        "extent must be the output's or 1",
        ShapeText(own), ShapeText(shape));
  }
  ReaderPtr flags = AsFlags(std::move(mask.reader), *mask.operand.dtype);
  if (ElementCount(own) == ElementCount(shape)) return flags;
  const size_t rank = std::max(own.size(), shape.size());
  const Dims full = WithRank(shape, rank);
  return Spread(std::move(flags), 1,
                {full, BlockMap::GridOf(Whole(full), Whole(WithRank(own, rank)))});
}

}  // namespace precision
