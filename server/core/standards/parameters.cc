#include "server/core/standards/parameters.h"

#include <algorithm>
#include <cmath>

#include "server/core/base/text.h"

namespace precision {

Number Default::For(const Dtype& dtype) const {
  for (const auto& [name, value] : by_dtype) {
    if (name == dtype.name || (name == "integers" && dtype.is_integral())) return value;
  }
  return otherwise;
}

std::string Default::Text() const {
  const auto text = [](double value) {
    const bool power = value > 0 && value < 0.5 && value == std::ldexp(1.0, std::ilogb(value));
    return power ? fmt::format("2^{}", std::ilogb(value)) : fmt::format("{}", value);
  };
  std::vector<std::string> parts;
  parts.reserve(by_dtype.size() + 1);
  for (const auto& [name, value] : by_dtype)
    parts.push_back(fmt::format("{} {}", name, text(value)));
  if (otherwise) parts.push_back((parts.empty() ? "" : "else ") + text(*otherwise));
  return fmt::format("{}{}{}", Join(parts), parts.empty() || unless.empty() ? "" : "; ", unless);
}

Number Parameters::Preset(std::string_view name) const {
  const auto parameter = std::ranges::find(known_, name, &Parameter::name);
  return parameter == known_.end() ? std::nullopt : parameter->preset.For(dtype_);
}

Status Parameters::Validate(const Values& given, const std::vector<Parameter>& known) {
  for (const auto& [name, value] : given) {
    const auto parameter = std::ranges::find(known, name, &Parameter::name);
    if (parameter == known.end()) {
      return Invalid("unknown parameter \"{}\"; the parameters are {}", name, JoinNames(known));
    }
    if (!std::isfinite(value) || value < 0) {
      return Invalid("parameter {} is {}, but must be finite and not negative", name, value);
    }
    if (parameter->is_switch && value != 0 && value != 1) {
      return Invalid("parameter {} is {}, but must be 0 or 1", name, value);
    }
  }
  return OkStatus();
}

Number Parameters::Find(std::string_view name, Number fallback) {
  const auto given = given_.find(name);
  const Number value = given == given_.end() ? fallback : given->second;
  if (value) used_.emplace(name, *value);
  return value;
}

std::vector<std::string> Parameters::Unused() const {
  std::vector<std::string> names;
  for (const auto& [name, value] : given_) {
    if (!used_.contains(name)) names.push_back(name);
  }
  return names;
}

}  // namespace precision
