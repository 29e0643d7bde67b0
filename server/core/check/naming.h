// What outputs are called in results and errors.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

#include "precision/v1/precision.pb.h"

namespace precision {

inline std::string OutputName(const v1::CheckRequest& request, int index) {
  const std::string& name = request.outputs(index).name();
  if (!name.empty()) return name;
  return request.outputs_size() == 1 ? "output" : fmt::format("output{}", index);
}

inline std::string OutputContext(std::string_view name) {
  return name == "output" ? "" : fmt::format("output \"{}\"", name);
}

}  // namespace precision
