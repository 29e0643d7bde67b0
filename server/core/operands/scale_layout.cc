#include "server/core/operands/scale_layout.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <limits>
#include <string_view>
#include <utility>

#include "server/core/base/escape.h"
#include "server/core/base/wording.h"
#include "server/core/tensor/block_map.h"
#include "server/core/tensor/shape_message.h"
#include "server/core/tensor/strided_reader.h"

namespace precision {
namespace {

constexpr std::string_view kRowMajor = "row_major";
constexpr std::string_view kTransposed = "transposed";
constexpr std::string_view kSwizzled = "128x4";
constexpr std::string_view kBatched = "128x4_batched";
constexpr std::array kLayouts = {kRowMajor, kSwizzled, kBatched, kTransposed};
constexpr int64_t kTileRows = 128;
constexpr int64_t kTileColumns = 4;
// TransformerEngine writes the scale of a square block of this size once for each of its rows.
constexpr int64_t kRepeatedSide = 16;

// [batch, rows, columns] of a grid of scales: as one matrix, or as one for each leading index.
std::array<Dims, 2> Matrices(const Dims& grid) {
  const Dims full = WithRank(grid, 2);
  const int64_t batch = ElementCount({full.begin(), full.end() - 2});
  return {Dims{1, batch * full.end()[-2], full.back()}, Dims{batch, full.end()[-2], full.back()}};
}

Dims WholeTiles(const Dims& matrices) {
  return {matrices[0], DivideUp(matrices[1], kTileRows) * kTileRows,
          DivideUp(matrices[2], kTileColumns) * kTileColumns};
}

// Any shape will do that lists the blocks row-major.
bool FitsExactly(const Dims& counts, const Dims& grid) {
  const auto squeezed = [](Dims dims) { return std::erase(dims, 1), dims; };
  const Dims given = squeezed(counts);
  const int64_t count = ElementCount(counts);
  return count == ElementCount(grid) &&
         (count == 0 || given.size() <= 1 || given.back() == squeezed(grid).back() ||
          squeezed(grid).size() == 1);
}

// Each function below takes the reader of `stored` if its layout fits the grid, or else gives null.

ReaderPtr Unswizzle(Readable& stored, bool batched, const Dims& grid, MemoryPool* bands) {
  const Dtype& dtype = *stored.operand.dtype;
  const int64_t count = ElementCount(stored.operand.shape);
  const std::array<Dims, 2> readings = Matrices(grid);
  for (const Dims& matrices : std::span(readings).subspan(batched ? 1 : 0)) {
    const Dims padded = WholeTiles(matrices);
    if (ElementCount(padded) != count) continue;
    if (count == 0) return std::move(stored.reader);
    // A tile of 128 x 4 holds rows 0, 32, 64 and 96, then 1, 33, 65 and 97, and so on.
    const int64_t tiles = padded[2] / kTileColumns;
    return Crop(MakeStridedReader(std::move(stored.reader), dtype.bytes(),
                                  {padded[0] * padded[1] / kTileRows, 4, 32, tiles, kTileColumns},
                                  {.strides = {tiles * 512, 4, 16, 512, 1}, .bands = bands}),
                dtype, padded, matrices);
  }
  return nullptr;
}

// Kernels round the rows and the columns of their scales up to multiples of 4 or 128.
bool Pads(int64_t padded, int64_t extent) {
  return std::ranges::any_of(std::array<int64_t, 3>{1, kTileColumns, kTileRows},
                             [&](int64_t step) { return padded == DivideUp(extent, step) * step; });
}

// As TransformerEngine has them: one matrix, with a padded row for each column of the grid.
ReaderPtr Untranspose(Readable& stored, const Dims& grid, MemoryPool* bands) {
  const Dims matrix = Matrices(grid)[0];
  const int64_t rows = matrix[1];
  const int64_t columns = matrix[2];
  const Dims& counts = stored.operand.shape;
  const int64_t count = ElementCount(counts);
  if (count == 0 || columns == 0 || count % columns != 0 || !Pads(count / columns, rows) ||
      (counts.size() > 1 && counts[0] != columns))
    return nullptr;
  if (rows * columns == 1) return std::move(stored.reader);
  return MakeStridedReader(std::move(stored.reader), stored.operand.dtype->bytes(), {rows, columns},
                           {.strides = {1, count / columns}, .bands = bands});
}

ReaderPtr Unpad(Readable& stored, const Dims& grid) {
  const Dims& counts = stored.operand.shape;
  if (FitsExactly(counts, grid)) return std::move(stored.reader);
  if (counts.size() < 2) return nullptr;
  const Dims padded = Matrices(counts)[1];
  for (const Dims& matrices : Matrices(grid)) {
    if (padded[0] == matrices[0] && Pads(padded[1], matrices[1]) && Pads(padded[2], matrices[2]))
      return Crop(std::move(stored.reader), *stored.operand.dtype, padded, matrices);
  }
  return nullptr;
}

Status Misfit(const Dims& counts, std::string_view layout, const Dims& shape, const Dims& block) {
  const Dims grid = BlockMap::GridOf(shape, block);
  const int64_t count = ElementCount(counts);
  const Dims padded = WholeTiles(Matrices(grid)[layout == kBatched ? 1 : 0]);
  if (layout.starts_with(kSwizzled)) {
    return Invalid("there {} {}, and the layout {} pads {} to {}, which is {}",
                   Agreeing(count, "are"), count, layout, ShapeText(grid),
                   ShapeText({padded.begin() + (padded[0] == 1 ? 1 : 0), padded.end()}),
                   ElementCount(padded));
  }
  if (layout == kTransposed) {
    const Dims matrix = Matrices(grid)[0];
    return Invalid("they have the shape {}, and the layout {} needs {}, whose rows may be padded",
                   ShapeText(counts), layout, ShapeText({matrix[2], matrix[1]}));
  }
  return Invalid(
      "there are {} in the shape {}, and blocks of {} in the tensor {} need {} in the shape {}{}",
      count, ShapeText(counts), ShapeText(block), ShapeText(shape), ElementCount(grid),
      ShapeText(grid),
      count != ElementCount(grid) && count == ElementCount(padded)
          ? "; that many would fit the layout 128x4 (--scale-layout)"
          : "");
}

}  // namespace

bool IsSwizzled(const v1::Scaling& scaling) { return scaling.layout().starts_with(kSwizzled); }

bool IsRearranged(const v1::Scaling& scaling) {
  return IsSwizzled(scaling) || scaling.layout() == kTransposed;
}

Status ValidateScaling(const v1::Scaling& scaling) {
  const std::string& layout = scaling.layout();
  if (!layout.empty() && std::ranges::count(kLayouts, layout) == 0) {
    return Invalid("unknown scale layout \"{}\"; the layouts are {}", Abbreviate(layout, 40),
                   fmt::join(kLayouts, ", "));
  }
  if (!scaling.packing().empty() && !PackingOf(scaling, false).stated) {
    return Invalid("unknown packing \"{}\"; the packings are gptq, gptq_v2, awq",
                   Abbreviate(scaling.packing(), 40));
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

StatusOr<Dims> BlockOf(const v1::Scaling& scaling, const Dims& shape, const Dims& counts) {
  if (scaling.block_size() > std::ssize(shape)) {
    return Invalid("the block {} has more axes than the tensor {}",
                   ShapeText(ToDims(scaling.block())), ShapeText(shape));
  }
  if (!scaling.block().empty()) return WithRank(ToDims(scaling.block()), shape.size());
  if (IsRearranged(scaling))
    return Invalid("the layout {} needs the block (--block)", scaling.layout());
  Dims block = OneBlock(shape);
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

std::string SecondReading(const v1::Scaling& scaling, const Dims& shape, const Dims& counts) {
  const int64_t count = ElementCount(counts);
  if (!scaling.block().empty() || count <= 1 || counts.size() >= shape.size()) return "";
  const Dims taken = *BlockOf(scaling, shape, counts);
  // One scale for each index of the leading axes, or else for each run of a row.
  Dims block = shape;
  int64_t leading = 1;
  for (size_t axis = 0;
       axis < shape.size() && leading < count && count % (leading * shape[axis]) == 0; ++axis)
    leading *= std::exchange(block[axis], 1);
  if (leading == ElementCount(RowsOf(shape)) && shape.back() % (count / leading) == 0) {
    block.back() = shape.back() / (count / leading);
  } else if (leading != count) {
    return "";
  }
  if (block == taken) return "";
  return fmt::format(
      "their shape {} fits the tensor's {} in blocks of {} and of {}. The output fails with the "
      "first; "
      "state the block (--block)",
      ShapeText(counts), ShapeText(shape), ShapeText(taken), ShapeText(block));
}

StatusOr<PerBlock> Arrange(Readable stored, std::string_view layout, const Dims& shape,
                           const Dims& block, MemoryPool* bands) {
  const bool swizzled = layout.starts_with(kSwizzled);
  std::vector<Dims> blocks = {block};
  if (block.size() > 1 && block.back() == kRepeatedSide && block.end()[-2] == kRepeatedSide &&
      !FitsExactly(stored.operand.shape, BlockMap::GridOf(shape, block))) {
    blocks.insert(blocks.begin(), block)->end()[-2] = 1;
  }
  for (const Dims& one : blocks) {
    const Dims grid = BlockMap::GridOf(shape, one);
    ReaderPtr reader = swizzled                ? Unswizzle(stored, layout == kBatched, grid, bands)
                       : layout == kTransposed ? Untranspose(stored, grid, bands)
                                               : Unpad(stored, grid);
    // Their shape gives the layout away, for blocks that lie within a row.
    if (reader == nullptr && layout.empty() && stored.operand.shape.size() == 2 && !block.empty() &&
        ElementCount(block) == block.back())
      reader = Untranspose(stored, grid, bands);
    if (reader != nullptr) return PerBlock{std::move(reader), one};
  }
  return Misfit(stored.operand.shape, layout, shape, block);
}

}  // namespace precision
