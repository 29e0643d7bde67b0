#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/base/status.h"

namespace precision {

struct Parameter {
  std::string_view name;
  std::string_view default_text;  // For people; empty if there is no default.
  std::string_view description;
  bool is_switch = false;  // Takes 0 or 1.
};

// The parameters of one judgement. It remembers each value that the standard reads, defaults
// included, so that the result can state them all.
class Parameters {
 public:
  using Values = std::map<std::string, double, std::less<>>;

  // Refuses a name that is not `known`, and a value that is negative or not finite.
  static StatusOr<Parameters> Create(Values given, const std::vector<Parameter>& known);

  std::optional<double> Find(std::string_view name, std::optional<double> fallback = std::nullopt);
  double Get(std::string_view name, double fallback) {
    return Find(name, fallback).value_or(fallback);
  }
  bool Switch(std::string_view name, bool fallback = false) {
    return Get(name, fallback ? 1 : 0) != 0;
  }

  const Values& used() const { return used_; }
  // The names that were given but never read.
  std::vector<std::string> Unused() const;

 private:
  Values given_;
  Values used_;
};

}  // namespace precision
