// What trtexec's --exportOutput writes: a JSON list of names, dimensions and values.

#include <string>
#include <string_view>
#include <utility>

#include "server/core/base/escape.h"
#include "server/core/base/numbers.h"
#include "server/core/base/text.h"
#include "server/core/formats/json_walk.h"
#include "server/core/formats/text.h"

namespace precision {
namespace {

constexpr std::string_view kValues[] = {"values"};

// "1x3x224x224".
StatusOr<Dims> ParseDimensions(std::string_view text) {
  Dims shape;
  if (text.empty() || text == "scalar") return shape;
  for (const std::string_view extent : Split(text, 'x')) {
    shape.push_back(ParseInteger(extent).value_or(-1));
    if (shape.back() < 0)
      return Invalid("\"{}\" are not dimensions such as 1x1000", Abbreviate(text, 40));
  }
  RETURN_IF_ERROR(ValidateShape(shape));
  return shape;
}

StatusOr<StoredTensor> Open(const std::string& dimensions, const SourcePtr& values, Spool& spool) {
  ASSIGN_OR_RETURN(Dims shape, ParseDimensions(dimensions));
  if (ElementCount(shape) == 0)
    return StoredTensor{.data = BorrowBytes(""), .shape = std::move(shape)};
  ASSIGN_OR_RETURN(StoredTensor tensor, ReadNumbers(values, spool));
  if (ElementCount(tensor.lines) != ElementCount(shape)) {
    return Invalid("the dimensions {} take {}, and the file has {}", ShapeText(shape),
                   Counted(ElementCount(shape), "value"), ElementCount(tensor.lines));
  }
  tensor.shape = std::move(shape);
  return tensor;
}

StatusOr<Entries> List(const SourcePtr& file, Spool& spool) {
  struct Output {
    std::string name;
    std::string dimensions;
    SourcePtr values;
    int64_t offset = 0;
  };
  std::vector<Output> outputs;
  std::string position;
  RETURN_IF_ERROR(WalkJson(*file, kValues, spool, [&](const JsonText& found) {
    if (found.path.size() != 2) return OkStatus();
    if (std::exchange(position, found.path[0]) != found.path[0] || outputs.empty())
      outputs.emplace_back();
    Output& output = outputs.back();
    if (found.path[1] == "name") output.name = found.text;
    if (found.path[1] == "dimensions") output.dimensions = found.text;
    if (found.offset >= 0)
      std::tie(output.values, output.offset) =
          std::pair(Slice(file, found.offset, found.size), found.offset);
    return outputs.size() <= kMaxTensorsPerFile
               ? OkStatus()
               : OverLimit("it has more than {} outputs", kMaxTensorsPerFile);
  }));
  Entries entries;
  for (const Output& output : outputs) {
    if (output.values == nullptr)
      return Invalid("the output \"{}\" has no values", Abbreviate(output.name, 200));
    entries.push_back(
        {.name = output.name,
         .open = [output, &spool] { return Open(output.dimensions, output.values, spool); },
         .offset = output.offset});
  }
  return entries;
}

bool Matches(const Probe& probe) {
  std::string_view text = probe.head.substr(probe.head.starts_with("\xEF\xBB\xBF") ? 3 : 0);
  for (const std::string_view token : {"[", "{"}) {
    if (!(text = Trim(text)).starts_with(token)) return false;
    text.remove_prefix(1);
  }
  text = Trim(text);
  return text.starts_with("\"name\"") || text.starts_with("\"dimensions\"");
}

}  // namespace

Format TrtexecFormat() {
  return {"trtexec", "The JSON of trtexec's --exportOutput.", Matches, List};
}

}  // namespace precision
