#include "server/core/formats/npy.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "server/core/base/escape.h"
#include "server/core/base/numbers.h"
#include "server/core/base/text.h"
#include "server/core/formats/little_endian.h"

namespace precision {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

struct Descr {
  std::string_view code;
  std::string_view dtype;
};

// ml_dtypes saves its types as plain bytes ("V"), except that one passes for a 1-byte float.
constexpr Descr kDescrs[] = {
    {"f2", "float16"},   {"f4", "float32"},     {"f8", "float64"},  {"i1", "int8"},
    {"i2", "int16"},     {"i4", "int32"},       {"i8", "int64"},    {"u1", "uint8"},
    {"u2", "uint16"},    {"u4", "uint32"},      {"u8", "uint64"},   {"b1", "bool"},
    {"c8", "complex64"}, {"c16", "complex128"}, {"V2", "bfloat16"}, {"f1", "float8_e5m2"},
};

// The text after `key` and its colon in the header, which is a Python dict literal.
StatusOr<std::string_view> ValueOf(std::string_view header, std::string_view key) {
  for (size_t at = header.find(key, 1); at != std::string_view::npos;
       at = header.find(key, at + 1)) {
    const char quote = header[at - 1];
    const std::string_view after = header.substr(at + key.size());
    if ((quote != '\'' && quote != '"') || !after.starts_with(quote)) continue;
    const std::string_view rest = Trim(after.substr(1));
    if (rest.starts_with(':')) return Trim(rest.substr(1));
  }
  return Invalid("the header has no '{}'", key);
}

Status ReadDescr(std::string_view text, StoredTensor& tensor) {
  if (text.starts_with('[')) return Invalid("it is a structured array; save one field of it");
  const size_t end = text.empty() ? std::string_view::npos : text.find(text[0], 1);
  if (end == std::string_view::npos) return Invalid("the header's 'descr' is malformed");
  return ReadNumpyType(text.substr(1, end - 1), tensor);
}

StatusOr<Dims> ReadShape(std::string_view text) {
  const size_t end = text.find(')');
  if (!text.starts_with('(') || end == std::string_view::npos || end > size_t{32} * kMaxRank) {
    return Invalid("the header's 'shape' is malformed");
  }
  std::vector<std::string_view> parts = Split(text.substr(1, end - 1), ',');
  if (Trim(parts.back()).empty()) parts.pop_back();
  Dims shape;
  for (std::string_view part : parts) {
    part = Trim(part);
    if (part.ends_with('L')) part.remove_suffix(1);  // From Python 2.
    const std::optional<int64_t> extent = ParseInteger(part);
    if (!extent) return Invalid("the header's 'shape' is malformed");
    shape.push_back(*extent);
  }
  RETURN_IF_ERROR(ValidateShape(shape));
  return shape;
}

}  // namespace

Status ReadNumpyType(std::string_view code, StoredTensor& tensor) {
  tensor.layout.big_endian = code.starts_with('>');
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  if (code.starts_with('O')) return Invalid("it is an object array, which holds no plain numbers");
  if (code.find_first_of("SU") == 0) return Invalid("it is a string array");
  if (code == "V1" || code == "V4") {
    tensor.untyped_bytes = code[1] - '0';
    return OkStatus();
  }
  const Descr* const descr = std::ranges::find(kDescrs, code, &Descr::code);
  if (descr == std::end(kDescrs)) {
    return Invalid("the NumPy type '{}' is not supported", Abbreviate(code, 40));
  }
  tensor.dtype = &DtypeNamed(descr->dtype);
  return OkStatus();
}

Dims ColumnMajorStrides(const Dims& shape) {
  Dims strides = RowMajorStrides({shape.rbegin(), shape.rend()});
  std::ranges::reverse(strides);
  return strides;
}

StatusOr<StoredTensor> ReadNpy(const SourcePtr& file) {
  ASSIGN_OR_RETURN(const std::string start, file->Fetch(0, 12));
  if (!start.starts_with(kMagic)) return Invalid("it does not start as a .npy file does");
  const uint64_t version = LittleEndian(start, 6, 1);
  if (version < 1 || version > 3) return Invalid("version {} is not supported", version);
  const int64_t header_at = version == 1 ? 10 : 12;
  const auto length = static_cast<int64_t>(LittleEndian(start, 8, header_at - 8));
  if (length > kMaxHeaderBytes) return OverLimit("the header is over {} bytes", kMaxHeaderBytes);
  ASSIGN_OR_RETURN(const std::string header, file->Fetch(header_at, length));

  const int64_t data_at = header_at + length;
  StoredTensor tensor{.data = Slice(file, data_at, file->size() - data_at)};
  tensor.layout.packed = false;
  ASSIGN_OR_RETURN(const std::string_view descr, ValueOf(header, "descr"));
  RETURN_IF_ERROR(ReadDescr(descr, tensor));
  ASSIGN_OR_RETURN(const std::string_view shape_text, ValueOf(header, "shape"));
  ASSIGN_OR_RETURN(const Dims shape, ReadShape(shape_text));
  tensor.shape = shape;
  ASSIGN_OR_RETURN(const std::string_view order, ValueOf(header, "fortran_order"));
  if (order.starts_with("True")) {
    tensor.layout.strides = ColumnMajorStrides(shape);
  } else if (!order.starts_with("False")) {
    return Invalid("the header's 'fortran_order' is neither True nor False");
  }
  RETURN_IF_ERROR(CheckComplete(tensor));
  // np.save may be called twice on one file. Judging only the first array could pass a bad one.
  const int64_t used = ElementCount(shape) *
                       (tensor.dtype != nullptr ? tensor.dtype->bytes() : tensor.untyped_bytes);
  if (used < tensor.data->size()) {
    return Invalid("shape {} takes {}, but {} follow the header; save one array per file",
                   ShapeText(shape), Counted(used, "byte"), tensor.data->size());
  }
  return tensor;
}

std::string NpyHeader(const Dtype& dtype, const Dims& shape) {
  const Descr* const descr = std::ranges::find(kDescrs, dtype.name, &Descr::dtype);
  // NumPy cannot load "f1" back.
  const bool named = descr != std::end(kDescrs) && descr->code != "f1";
  std::string header = fmt::format(
      "{{'descr': '{}{}', 'fortran_order': False, 'shape': (", dtype.bytes() == 1 ? '|' : '<',
      named ? std::string(descr->code) : fmt::format("V{}", dtype.bytes()));
  for (const int64_t extent : shape) header += fmt::format("{}, ", extent);
  header += "), }";
  header.append(63 - (header.size() + 10) % 64, ' ') += '\n';
  return fmt::format("{}\x01{}{}{}{}", kMagic, '\0', static_cast<char>(header.size() & 0xFF),
                     static_cast<char>(header.size() >> 8), header);
}

Format NpyFormat() {
  return {"npy", "One NumPy array.",
          [](const Probe& probe) { return probe.head.starts_with(kMagic); },
          [](const SourcePtr& file, Spool& /*spool*/) { return OnlyEntry(ReadNpy(file)); }};
}

}  // namespace precision
