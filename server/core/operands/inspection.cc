#include "server/core/operands/inspection.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "server/core/engine/grid.h"
#include "server/core/operands/matching.h"
#include "server/core/operands/operands.h"
#include "server/core/tensor/file_source.h"
#include "server/core/tensor/shape_message.h"

namespace precision {
namespace {

// The extremes of some real numbers, kept as their bytes so that 64-bit integers stay exact.
class Range {
 public:
  explicit Range(const Dtype& dtype) : dtype_(dtype) {}

  void Add(const uint8_t* bytes, int count, InspectedTensor& out) {
    std::array<uint8_t, size_t{kernels::kTileSize}* 8> padded = {};
    std::array<double, kernels::kTileSize> values;
    std::copy_n(bytes, count * dtype_.bytes(), padded.begin());
    kernels::Ops<double>().decode(dtype_.encoding, dtype_.table.data(), padded.data(),
                                  kernels::kTileSize, values.data());
    const bool rounded = dtype_.is_integral() && dtype_.bits == 64;
    for (int i = 0; i < count; ++i) {
      const double value = values[i];
      if (!std::isfinite(value)) {
        ++(std::isnan(value) ? out.nan_count : out.infinity_count);
      } else if (value < low_.near || value > high_.near ||
                 (rounded && (value == low_.near || value == high_.near))) {
        Widen(bytes + ptrdiff_t{i} * dtype_.bytes(), value);
      }
    }
  }

  void Finish(InspectedTensor& out) const {
    if (low_.exact > high_.exact) return;
    out.min = dtype_.Text(low_.bytes.data());
    out.max = dtype_.Text(high_.bytes.data());
  }

 private:
  struct Extreme {
    double near;
    long double exact = near;
    std::array<uint8_t, 8> bytes = {};
  };

  void Widen(const uint8_t* element, double value) {
    Extreme next{value, dtype_.Real(element)};
    std::copy_n(element, dtype_.bytes(), next.bytes.begin());
    if (next.exact < low_.exact) low_ = next;
    if (next.exact > high_.exact) high_ = next;
  }

  const Dtype& dtype_;
  Extreme low_{INFINITY};
  Extreme high_{-INFINITY};
};

Status InspectEntry(const v1::Tensor& declared, const Entry& entry, InspectedTensor& out) {
  ASSIGN_OR_RETURN(StoredTensor stored, entry.open());
  DeclaredTensors tensors = {
      {entry.kind == Entry::Kind::kTensor ? &declared : &v1::Tensor::default_instance(),
       std::move(stored), ""}};
  ASSIGN_OR_RETURN(const std::vector<Readable> resolved, ResolveTensors(tensors, INT64_MAX, {}));
  const auto& [operand, reader] = resolved[0];
  const Dtype& dtype = *operand.dtype;
  out.dtype = dtype.name;
  out.shape = operand.shape;
  const Dtype& part = dtype.part();
  Range range(part);
  std::vector<uint8_t> scratch(kBlockSize * dtype.bytes());
  const int64_t count = ElementCount(operand.shape);
  for (int64_t first = 0; first < count; first += kBlockSize) {
    const int64_t end = std::min(count, first + kBlockSize);
    RETURN_IF_ERROR(reader->Await(end));
    ASSIGN_OR_RETURN(const uint8_t* const block, reader->Read(first, end - first, scratch.data()));
    const int64_t parts = (end - first) * dtype.bytes() / part.bytes();
    for (int64_t at = 0; at < parts; at += kernels::kTileSize) {
      range.Add(block + at * part.bytes(),
                static_cast<int>(std::min<int64_t>(kernels::kTileSize, parts - at)), out);
    }
    reader->Release(end);
  }
  range.Finish(out);
  return OkStatus();
}

}  // namespace

StatusOr<Inspection> Inspect(const v1::Tensor& file) {
  RETURN_IF_ERROR(ValidateShape(ToDims(file.shape())));
  SpoolSpace space({});
  Spool spool(space);
  ASSIGN_OR_RETURN(const OpenedFile opened, OpenFile(file.path()));
  ASSIGN_OR_RETURN(Listing listing, ListTensors(opened.bytes, file.format(), file.path(), spool));
  RETURN_IF_ERROR(SelectKey(file.key(), listing.entries));
  Inspection inspection{.format = std::string(listing.format->name)};
  for (const Entry& entry : listing.entries) {
    if (entry.kind == Entry::Kind::kOther) continue;
    InspectedTensor& tensor = inspection.tensors.emplace_back();
    tensor.name = entry.name;
    tensor.status = InspectEntry(file, entry, tensor);
  }
  RETURN_IF_ERROR(opened.bytes->Verify());
  return inspection;
}

}  // namespace precision
