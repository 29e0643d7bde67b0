// How the parts of a request are reached, and named in results and errors.
#pragma once

#include <fmt/core.h>

#include <array>
#include <string>
#include <string_view>

#include "precision/v1/precision.pb.h"
#include "server/engine/scan_plan.h"

namespace precision {

inline std::string_view RoleName(int role) {
  return std::array{"actual", "golden", "baseline"}.at(role);
}
inline v1::Role RoleEnum(int role) { return static_cast<v1::Role>(role + 1); }
inline int RoleCount(const v1::Output& output) { return output.has_baseline() ? 3 : 2; }

inline const v1::Tensor& TensorOf(const v1::Output& output, int role) {
  return role == kActual ? output.actual() : role == kGolden ? output.golden() : output.baseline();
}
inline v1::Tensor& MutableTensorOf(v1::Output& output, int role) {
  return *(role == kActual   ? output.mutable_actual()
           : role == kGolden ? output.mutable_golden()
                             : output.mutable_baseline());
}

inline Dims ToDims(const v1::Shape& shape) { return {shape.dims().begin(), shape.dims().end()}; }

inline std::string OutputName(const v1::CheckRequest& request, int index) {
  const std::string& name = request.outputs(index).name();
  if (!name.empty()) return name;
  return request.outputs_size() == 1 ? "output" : fmt::format("output{}", index);
}

inline std::string OutputContext(std::string_view name) {
  return name == "output" ? "" : fmt::format("output \"{}\"", name);
}

}  // namespace precision
