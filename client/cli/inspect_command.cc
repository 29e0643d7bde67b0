#include <algorithm>
#include <string>
#include <vector>

#include "client/cli/commands.h"
#include "server/core/base/escape.h"
#include "server/core/base/text.h"
#include "server/core/operands/inspection.h"
#include "server/core/report/terminal.h"

namespace precision {
namespace {

std::string AsJson(const Inspection& inspection) {
  std::vector<std::string> items;
  for (const InspectedTensor& tensor : inspection.tensors) {
    std::string item = fmt::format("\n {{\"name\": {}, ", JsonString(tensor.name));
    if (!tensor.status.ok()) {
      items.push_back(item + fmt::format(R"("error": {}}})", JsonString(Message(tensor.status))));
      continue;
    }
    // Extremes are text, as in a report's samples, so that 64-bit integers survive.
    if (!tensor.min.empty())
      item += fmt::format(R"("min": "{}", "max": "{}", )", tensor.min, tensor.max);
    items.push_back(
        item + fmt::format(R"("dtype": "{}", "shape": {}, "nan_count": {}, "infinity_count": {}}})",
                           tensor.dtype, ShapeText(tensor.shape), tensor.nan_count,
                           tensor.infinity_count));
  }
  return fmt::format("{{\"format\": \"{}\", \"tensors\": [{}]}}\n", inspection.format,
                     Join(items, ","));
}

std::string AsTable(const Inspection& inspection) {
  TextTable table({"name", "dtype", "shape", "min", "max", "NaN", "inf"});
  for (const InspectedTensor& tensor : inspection.tensors) {
    if (!tensor.status.ok()) continue;
    table.AddRow({tensor.name.empty() ? "-" : tensor.name, tensor.dtype, ShapeText(tensor.shape),
                  tensor.min, tensor.max, std::to_string(tensor.nan_count),
                  std::to_string(tensor.infinity_count)});
  }
  return "format: " + inspection.format + "\n" + table.Render();
}

}  // namespace

ExitStatus InspectCommand(const std::string& path, const CaseSpec& spec, bool json) {
  const StatusOr<TensorRef> file = DeclaredFile(spec, path, "");
  if (!file.ok()) return Complain(file.status());
  const StatusOr<Inspection> inspection = Within(path, Inspect(file->tensor));
  if (!inspection.ok()) return Complain(inspection.status());
  if (json) {
    Print(AsJson(*inspection));
  } else if (std::ranges::any_of(inspection->tensors,
                                 [](const auto& tensor) { return tensor.status.ok(); })) {
    Print(AsTable(*inspection));
  }
  ExitStatus exit = kPassed;
  for (const InspectedTensor& tensor : inspection->tensors) {
    if (tensor.status.ok()) continue;
    exit = std::max(
        exit,
        Complain(Within(path, Within(inspection->format, Within(tensor.name, tensor.status)))));
  }
  return exit;
}

}  // namespace precision
