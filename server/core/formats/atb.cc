// Tensor dumps of the Ascend Transformer Boost library: key=value lines, then the elements.

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "server/core/base/escape.h"
#include "server/core/base/numbers.h"
#include "server/core/base/text.h"
#include "server/core/formats/format.h"

namespace precision {
namespace {

constexpr int64_t kMaxTextBytes = 64 << 10;
constexpr std::string_view kEndLine = "\n$End=1\n";
constexpr int64_t kFractalNz = 29;
// Ascend's formats whose dims describe row-major data: undefined, NCHW, NHWC, ND, HWCN, NDHWC,
// NCDHW, DHWCN, NC and NCL.
constexpr int64_t kPlainLayouts[] = {-1, 0, 1, 2, 16, 27, 30, 31, 35, 47};
constexpr std::string_view kStarts[] = {"$Version=", "$Object.", "format=", "dtype=", "dims="};

// One writer appends to its file, and a later dump may be the wrong one. Declared lengths are
// sometimes wrong too, so the next header is looked for in all that follows the elements.
Status RefuseSecondDump(ByteSource& data, int64_t used) {
  for (int64_t at = used; at < data.size(); at += kMaxTextBytes) {
    ASSIGN_OR_RETURN(const std::string rest,
                     data.Fetch(at, std::min(kMaxTextBytes + 64, data.size() - at)));
    if (rest.find("\ndims=") != std::string::npos || rest.find(kEndLine) != std::string::npos) {
      return Invalid(
          "a second dump was appended to the file; delete it before each run, or split it");
    }
  }
  return OkStatus();
}

StatusOr<Dims> ReadDims(std::string_view text) {
  Dims shape;
  for (const std::string_view part : Split(text, ',')) {
    if (Trim(part).empty()) continue;
    const std::optional<int64_t> extent = ParseInteger(part);
    if (!extent) return Invalid("dims={} is not a list of numbers", Abbreviate(text, 80));
    shape.push_back(*extent);
  }
  return shape;
}

StatusOr<StoredTensor> Read(const SourcePtr& file) {
  ASSIGN_OR_RETURN(const std::string text, file->Fetch(0, std::min(file->size(), kMaxTextBytes)));
  const size_t end = text.find(kEndLine);
  if (end == std::string::npos) {
    return Invalid("no line \"$End=1\" ends the header{}",
                   text.find("$End=1\r") == std::string::npos
                       ? ""
                       : "; its line ends were converted, as by a copy in text mode");
  }
  std::map<std::string_view, std::string_view> fields;
  for (const std::string_view line : Split(std::string_view(text).substr(0, end), '\n')) {
    const size_t equals = line.find('=');
    if (equals != std::string_view::npos) fields[line.substr(0, equals)] = line.substr(equals + 1);
  }
  const auto data_at = static_cast<int64_t>(end + kEndLine.size());
  if (fields.contains("data") && data_at == file->size()) {
    return Invalid("this is a stub whose data is in {}; check that file instead",
                   Abbreviate(fields["data"], 300));
  }
  if (!fields.contains("dtype") || !fields.contains("dims")) {
    return Invalid("the header lacks dtype or dims");
  }
  StoredTensor tensor{.data = Slice(file, data_at, file->size() - data_at)};
  ASSIGN_OR_RETURN(tensor.dtype, FindDtype(Abbreviate(fields["dtype"], 40)));
  ASSIGN_OR_RETURN(const Dims shape, ReadDims(fields["dims"]));
  tensor.shape = shape;
  const int64_t layout = ParseInteger(fields["format"]).value_or(0);
  if (layout != kFractalNz && std::ranges::count(kPlainLayouts, layout) == 0) {
    return Invalid("format={} is a tiled or unknown layout; dump it as ND (format=2) or FRACTAL_NZ",
                   layout);
  }
  tensor.fractal_nz = layout == kFractalNz;
  if (tensor.fractal_nz && shape.size() < 3) {
    return Invalid("FRACTAL_NZ needs dims of [batch, n1, m, n0], not {}", ShapeText(shape));
  }
  // Declared lengths are sometimes wrong, so only dims says how much data there is.
  RETURN_IF_ERROR(CheckComplete(tensor));
  const int64_t used = StoredBytes(*tensor.dtype, shape, {});
  RETURN_IF_ERROR(RefuseSecondDump(*tensor.data, used));
  tensor.surplus_bytes = tensor.data->size() - used;
  return tensor;
}

bool Matches(const Probe& probe) {
  return std::ranges::any_of(kStarts, [&](auto start) { return probe.head.starts_with(start); });
}

}  // namespace

Format AtbFormat() {
  return {"atb", "An Ascend Transformer Boost dump, row-major or FRACTAL_NZ.", Matches,
          [](const SourcePtr& file, Spool& /*spool*/) { return OnlyEntry(Read(file)); }};
}

}  // namespace precision
