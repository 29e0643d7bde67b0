#include "server/core/operands/operands.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "server/core/base/wording.h"
#include "server/core/tensor/block_map.h"
#include "server/core/tensor/rounding.h"
#include "server/core/tensor/shape_message.h"

namespace precision {
namespace {

constexpr int64_t kFractalRows = 16;

class LabelledReader final : public TensorReader {
 public:
  LabelledReader(ReaderPtr reader, std::string context)
      : reader_(std::move(reader)), context_(std::move(context)) {}

  Status Await(int64_t end) override { return Within(context_, reader_->Await(end)); }
  StatusOr<const uint8_t*> Read(int64_t first, int64_t count, uint8_t* scratch) override {
    return Within(context_, reader_->Read(first, count, scratch));
  }
  bool AtRest() const override { return reader_->AtRest(); }
  std::shared_ptr<const uint8_t> Map(int64_t first, int64_t count) override {
    return reader_->Map(first, count);
  }
  void Release(int64_t end) override { reader_->Release(end); }

 private:
  ReaderPtr reader_;
  std::string context_;
};

StatusOr<const Dtype*> DeclaredDtype(const v1::Tensor& tensor, int input,
                                     const Fallback& fallback) {
  const std::string_view name = tensor.dtype().empty() ? fallback.dtype : tensor.dtype();
  if (name.empty()) {
    return Invalid("its dtype is neither stated in it nor declared (--{}dtype)",
                   input < kOperands ? "" : AllInputs()[input].prefix);
  }
  return FindDtype(name);
}

// People save a type that their library lacks as integers of its width, or packed in wider ones.
Status Reinterpret(const Dtype& declared, DeclaredTensor& tensor) {
  StoredTensor& stored = tensor.stored;
  const Dtype& held = *stored.dtype;
  const bool integers = held.is_integral() && held.kind != Dtype::Kind::kBool;
  if (integers && declared.is_float() && held.bits == declared.bits) return OkStatus();
  if (held.name == "uint8" && (declared.bits == 6 || (declared.bits < 8 && !stored.shape))) {
    stored.layout.packed = false;
    return OkStatus();
  }
  // Small integers in a wider dtype are more often stored one to an element than packed.
  const bool packs = declared.is_float() || tensor.packing.stated ||
                     (declared.bits < 8 && (held.name == "uint8" || held.bits == 32));
  if (!integers || !packs || !stored.shape || declared.bits > 8 || held.bits < 8 ||
      held.bits <= declared.bits || held.bits % declared.bits != 0)
    return Invalid("the file holds {}, not the declared {}", held.name, declared.name);
  stored.layout.packed = false;
  tensor.word = &held;
  return OkStatus();
}

// The shape of the elements, where the file states one.
std::optional<Dims> StatedShape(const DeclaredTensor& tensor) {
  if (tensor.word == nullptr) return tensor.stored.shape;
  return UnpackedShape(*tensor.stored.shape, tensor.word->bits / tensor.stored.dtype->bits,
                       tensor.packing);
}

Status SettleDtype(DeclaredTensor& tensor, const Fallback& fallback) {
  StoredTensor& stored = tensor.stored;
  // Zero points are packed as their tensor is.
  const bool inherits = tensor.packing.stated && tensor.input > kGolden;
  if (stored.dtype != nullptr && tensor.declared->dtype().empty() &&
      !(inherits && stored.dtype->is_integral() && stored.dtype->bits == 32))
    return OkStatus();
  if (!stored.shape && stored.data != nullptr && stored.data->size() == 0 &&
      !tensor.declared->has_shape()) {
    return Invalid("it is empty; declare a shape if it is meant to have no elements");
  }
  ASSIGN_OR_RETURN(const Dtype* const declared,
                   DeclaredDtype(*tensor.declared, tensor.input, fallback));
  if (stored.untyped_bytes != 0 && declared->bytes() != stored.untyped_bytes) {
    return Invalid("its {}-byte elements do not fit dtype {}", stored.untyped_bytes,
                   declared->name);
  }
  // Packed words have the shape that their elements leave them.
  if (tensor.packing.stated && !stored.shape && !stored.encode && tensor.declared->has_shape() &&
      declared->bits <= 8) {
    Dims words = WithRank(ToDims(tensor.declared->shape()), 2);
    int64_t& extent = words.end()[tensor.packing.down_columns ? -2 : -1];
    extent = DivideUp(extent * declared->bits, 32);
    stored.shape = std::move(words);
    stored.dtype = &DtypeNamed("int32");
    RETURN_IF_ERROR(CheckComplete(stored));
  }
  if (stored.dtype != nullptr && stored.dtype != declared)
    RETURN_IF_ERROR(Reinterpret(*declared, tensor));
  stored.dtype = declared;
  if (!stored.encode) return OkStatus();
  if (const Dims shape = ToDims(tensor.declared->shape());
      tensor.declared->has_shape() && ElementCount(shape) != ElementCount(stored.lines)) {
    return Invalid("the text holds {}, and the declared shape {} takes {}",
                   Counted(ElementCount(stored.lines), "number"), ShapeText(shape),
                   ElementCount(shape));
  }
  ASSIGN_OR_RETURN(stored.data, stored.encode(*declared));
  return OkStatus();
}

// Whether the tiles [.., n1, m, n0] hold a tensor of `shape` and no more padding than they must.
bool FractalHolds(const Dims& tiles, const Dims& shape) {
  if (shape.empty() || ElementCount(tiles) == 0 || ElementCount(shape) == 0) return false;
  const int64_t rows = shape.size() > 1 ? shape.end()[-2] : 1;
  const int64_t stored_rows = tiles.end()[-2];
  return DivideUp(shape.back(), tiles.back()) == tiles.end()[-3] && rows <= stored_rows &&
         stored_rows - rows < kFractalRows &&
         ElementCount(shape) / (rows * shape.back()) ==
             ElementCount({tiles.begin(), tiles.end() - 3});
}

// [batch, m, n] with the padding.
Dims PaddedShape(const Dims& tiles) {
  return {ElementCount({tiles.begin(), tiles.end() - 3}), tiles.end()[-2],
          tiles.end()[-3] * tiles.back()};
}

ReaderPtr Untile(const StoredTensor& stored, const Dims& tiles, const Dims& shape) {
  const Dims padded = PaddedShape(tiles);
  const int64_t n0 = tiles.back();
  Layout layout = stored.layout;
  layout.strides = {padded[1] * padded[2], n0, padded[1] * n0, 1};
  return Crop(
      MakeReader(stored.data, *stored.dtype, {padded[0], padded[1], tiles.end()[-3], n0}, layout),
      *stored.dtype, padded, {padded[0], shape.size() > 1 ? shape.end()[-2] : 1, shape.back()});
}

StatusOr<Dims> RawShape(const DeclaredTensor& tensor, const std::vector<Dims>& known) {
  const Dtype& dtype = *tensor.stored.dtype;
  const int64_t size = tensor.stored.data->size();
  const auto bytes_for = [&](const Dims& shape) {
    return StoredBytes(dtype, shape, tensor.stored.layout);
  };
  if (tensor.declared->has_shape()) {
    Dims shape = ToDims(tensor.declared->shape());
    if (bytes_for(shape) == size) return shape;
    return Invalid("{} {} takes {}, but there {} {}", dtype.name, ShapeText(shape),
                   Counted(bytes_for(shape), "byte"), Agreeing(size, "are"), size);
  }
  if (size == 0) return Invalid("it is empty; declare a shape if it is meant to have no elements");
  if (size % dtype.bytes() != 0) {
    return Invalid("its {} not a whole number of {}-byte {} elements", Counted(size, "byte", "are"),
                   dtype.bytes(), dtype.name);
  }
  for (const Dims& shape : known) {
    if (bytes_for(shape) == size) return shape;
  }
  return Dims{tensor.stored.layout.packed ? size * 8 / dtype.bits : size / dtype.bytes()};
}

StatusOr<Dims> SettleShape(const DeclaredTensor& tensor, const std::vector<Dims>& known) {
  const StoredTensor& stored = tensor.stored;
  if (!stored.shape) return RawShape(tensor, known);
  Dims stated = *StatedShape(tensor);
  const auto fits = [&](const Dims& shape) {
    return shape == stated || (stored.fractal_nz && FractalHolds(*stored.shape, shape));
  };
  if (tensor.declared->has_shape()) {
    Dims shape = ToDims(tensor.declared->shape());
    if (fits(shape)) return shape;
    return Invalid("the file has shape {}, not the declared {}", ShapeText(stated),
                   ShapeText(shape));
  }
  if (!stored.fractal_nz) return stated;
  if (tensor.word != nullptr) return Invalid("tiled bytes cannot be unpacked");
  const auto other = std::ranges::find_if(known, fits);
  return other != known.end() ? *other : PaddedShape(*stored.shape);
}

StatusOr<Readable> Resolve(const DeclaredTensor& tensor, const std::vector<Dims>& known,
                           int64_t max_tensor_bytes) {
  const StoredTensor& stored = tensor.stored;
  if (tensor.packing.stated && tensor.word == nullptr && tensor.input <= kGolden) {
    return Invalid(
        "a packing needs 32-bit integers, and the dtype of their elements (--dtype); if they "
        "are raw, the shape of those too (--shape)");
  }
  ASSIGN_OR_RETURN(Dims shape, SettleShape(tensor, known));
  RETURN_IF_ERROR(ValidateShape(shape));
  if (const int64_t bytes = StoredBytes(*stored.dtype, shape, {}); bytes > max_tensor_bytes) {
    return OverLimit("it has {} bytes, over max_tensor_bytes ({})", bytes, max_tensor_bytes);
  }
  ReaderPtr reader =
      tensor.word != nullptr
          ? UnpackWords(MakeReader(stored.data, *tensor.word, *stored.shape, stored.layout),
                        *tensor.word, *stored.shape, *stored.dtype, tensor.packing,
                        stored.layout.bands)
      : stored.fractal_nz && stored.shape && FractalHolds(*stored.shape, shape)
          ? Untile(stored, *stored.shape, shape)
          : MakeReader(stored.data, *stored.dtype, shape, stored.layout);
  return Readable{{stored.dtype, std::move(shape), !stored.shape && !stored.encode},
                  std::make_unique<LabelledReader>(std::move(reader), tensor.context)};
}

// NOLINTNEXTLINE(misc-no-recursion): parts have no parts.
StatusOr<Readable> ResolveParts(DeclaredTensor& tensor, int64_t max_tensor_bytes,
                                const Fallback& fallback) {
  std::vector<Readable> parts;
  for (DeclaredTensor& part : tensor.parts) {
    part.packing = tensor.packing;
    part.stored.layout.bands = tensor.stored.layout.bands;
    ASSIGN_OR_RETURN(std::vector<Readable> one,
                     ResolveTensors({&part, 1}, max_tensor_bytes, {fallback.dtype}));
    parts.push_back(std::move(one[0]));
  }
  return Within(tensor.context, JoinParts(std::move(parts), tensor.join, tensor.map));
}

// Raw parts with no declared shape are flat, and what they make takes another tensor's shape.
bool IsShapeless(const DeclaredTensor& tensor) {
  return tensor.join.kind != JoinRule::Kind::kEach &&
         std::ranges::none_of(tensor.parts, [](const DeclaredTensor& part) {
           return part.stored.shape || part.stored.encode || part.declared->has_shape();
         });
}

}  // namespace

// NOLINTNEXTLINE(misc-no-recursion)
StatusOr<std::vector<Readable>> ResolveTensors(std::span<DeclaredTensor> tensors,
                                               int64_t max_tensor_bytes, const Fallback& fallback) {
  std::vector<Dims> known;
  std::vector<Dims> yielding;
  std::vector<Readable> resolved(tensors.size());
  for (DeclaredTensor& tensor : tensors) {
    if (!tensor.parts.empty()) {
      Readable& joined = resolved[&tensor - tensors.data()];
      ASSIGN_OR_RETURN(joined, ResolveParts(tensor, max_tensor_bytes, fallback));
      const Dims& shape = joined.operand.shape;
      (IsShapeless(tensor) ? yielding : known)
          .emplace_back(shape.begin() + (tensor.join.kind == JoinRule::Kind::kEach ? 1 : 0),
                        shape.end());
      continue;
    }
    RETURN_IF_ERROR(Within(tensor.context, SettleDtype(tensor, fallback)));
    const std::optional<Dims> stated = StatedShape(tensor);
    if (tensor.declared->has_shape()) {
      known.push_back(ToDims(tensor.declared->shape()));
    } else if (stated && tensor.stored.fractal_nz) {
      yielding.push_back(PaddedShape(*stated));
    } else if (stated) {
      known.push_back(*stated);
    } else if (tensor.stored.encode) {
      yielding.push_back(tensor.stored.lines);
    }
  }
  known.insert(known.end(), yielding.begin(), yielding.end());
  if (fallback.shape != nullptr) known.push_back(*fallback.shape);
  // Packed data may end in spare bits; a wider tensor tells.
  for (const DeclaredTensor& tensor : tensors) {
    if (!tensor.parts.empty()) continue;
    const Dtype& dtype = *tensor.stored.dtype;
    if (!tensor.stored.shape && dtype.bits >= 8 &&
        tensor.stored.data->size() / dtype.bytes() < kMaxElements) {
      known.push_back({tensor.stored.data->size() / dtype.bytes()});
    }
  }
  for (size_t i = 0; i < tensors.size(); ++i) {
    DeclaredTensor& tensor = tensors[i];
    Operand& operand = resolved[i].operand;
    if (tensor.parts.empty()) {
      ASSIGN_OR_RETURN(resolved[i],
                       Within(tensor.context, Resolve(tensor, known, max_tensor_bytes)));
    } else if (IsShapeless(tensor)) {
      operand.shape = *std::ranges::find(known, ElementCount(operand.shape), ElementCount);
    }
    tensor.described.set_dtype(std::string(operand.nominal()->name));
    SetDims(operand.shape, *tensor.described.mutable_shape());
  }
  return resolved;
}

StatusOr<Readable> ResolveAlone(DeclaredTensor& tensor, int64_t max_tensor_bytes,
                                const Fallback& fallback) {
  ASSIGN_OR_RETURN(std::vector<Readable> one,
                   ResolveTensors({&tensor, 1}, max_tensor_bytes, fallback));
  if (one[0].operand.dtype->is_complex()) return Invalid("{}: it is complex", tensor.context);
  return std::move(one[0]);
}

StatusOr<StoredTensor> EncodeValues(const v1::Tensor& tensor, const Fallback& fallback) {
  ASSIGN_OR_RETURN(const Dtype* const dtype, DeclaredDtype(tensor, kActual, fallback));
  const Rounding rounding(*dtype);
  const size_t step = dtype->part().bytes();
  std::string bytes(tensor.values().values_size() * step, '\0');
  auto* out = reinterpret_cast<uint8_t*>(bytes.data());
  for (const double value : tensor.values().values()) {
    RETURN_IF_ERROR(rounding.Encode(value, out));
    out += step;
  }
  return StoredTensor{.data = OwnBytes(std::move(bytes)),
                      .dtype = dtype,
                      .layout = {.strides = {}, .packed = false}};
}

}  // namespace precision
