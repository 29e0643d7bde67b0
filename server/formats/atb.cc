// Tensor dumps of the Ascend Transformer Boost library: key=value lines, then the elements.

#include <algorithm>
#include <map>

#include "server/base/text.h"
#include "server/formats/format.h"

namespace precision {
namespace {

constexpr int64_t kMaxTextBytes = 64 << 10;
constexpr std::string_view kEndLine = "\n$End=1\n";
constexpr int64_t kFractalNz = 29;
// Ascend's NC1HWC0, FRACTAL_Z, NC1HWC0_C04, NDC1HWC0 and FRACTAL_Z_3D.
constexpr int64_t kOtherTiledLayouts[] = {3, 4, 12, 32, 33};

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
  if (std::ranges::count(kOtherTiledLayouts, layout) > 0) {
    return Invalid("the tiled layout format={} is not supported; dump it as ND", layout);
  }
  tensor.fractal_nz = layout == kFractalNz;
  if (tensor.fractal_nz && shape.size() < 3) {
    return Invalid("FRACTAL_NZ needs dims of [batch, n1, m, n0], not {}", ShapeText(shape));
  }
  // Declared lengths are sometimes wrong, so only dims says how much data there is.
  RETURN_IF_ERROR(CheckComplete(tensor));
  return tensor;
}

bool Matches(const Probe& probe) {
  constexpr std::string_view kStarts[] = {"$Version=", "$Object.", "format=", "dtype=", "dims="};
  return std::ranges::any_of(kStarts, [&](auto start) { return probe.head.starts_with(start); });
}

}  // namespace

Format AtbFormat() {
  return {"atb", "An Ascend Transformer Boost dump, row-major or FRACTAL_NZ.", Matches,
          [](const SourcePtr& file, Spool& /*spool*/) { return OnlyEntry(Read(file)); }};
}

}  // namespace precision
