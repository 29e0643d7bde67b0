#include "server/standards/parameters.h"

#include <algorithm>
#include <cmath>

#include "server/base/text.h"

namespace precision {

StatusOr<Parameters> Parameters::Create(Values given, const std::vector<Parameter>& known) {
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
  Parameters parameters;
  parameters.given_ = std::move(given);
  return parameters;
}

std::optional<double> Parameters::Find(std::string_view name, std::optional<double> fallback) {
  const auto given = given_.find(name);
  const std::optional<double> value = given == given_.end() ? fallback : given->second;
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
