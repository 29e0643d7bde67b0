// What outputs are called in results and errors, and which of a request's are parts of one.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

#include "precision/v1/precision.pb.h"

namespace precision {

// Whether it is a further part of the output before it.
inline bool Continues(const v1::CheckRequest& request, int index) {
  if (index == 0 || index >= request.outputs_size()) return false;
  const v1::Output& before = request.outputs(index - 1);
  const v1::Output& output = request.outputs(index);
  return !output.part().empty() && !before.part().empty() && output.name() == before.name();
}

// The position after the last part of the output that starts at `index`.
inline int EndOfParts(const v1::CheckRequest& request, int index) {
  while (Continues(request, ++index)) {
  }
  return index;
}

// Whether the request has one output, in however many parts.
inline bool HasLoneOutput(const v1::CheckRequest& request) {
  const int last = request.outputs_size() - 1;
  return last == 0 || (Continues(request, 1) && Continues(request, last) &&
                       request.outputs(0).name() == request.outputs(last).name());
}

inline std::string OutputName(const v1::CheckRequest& request, int index) {
  const std::string& name = request.outputs(index).name();
  if (!name.empty()) return name;
  if (HasLoneOutput(request)) return "output";
  while (Continues(request, index)) --index;
  return fmt::format("output{}", index);
}

inline std::string OutputContext(std::string_view name) {
  return name == "output" ? "" : fmt::format("output \"{}\"", name);
}

}  // namespace precision
