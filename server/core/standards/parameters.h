#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/core/base/status.h"
#include "server/core/tensor/dtype.h"

namespace precision {

using Number = std::optional<double>;

// A parameter's value when none is given. Both the judgement and the help are made from it.
struct Default {
  Number otherwise = {};
  // By the name of the judged dtype, or "integers".
  std::vector<std::pair<std::string_view, double>> by_dtype = {};
  // For the help: what else can change it, which the standard works out.
  std::string_view unless = {};

  Number For(const Dtype& dtype) const;
  // Empty if there is no default.
  std::string Text() const;
};

inline Default ByFloat(double float16, double bfloat16, double float32) {
  return {.by_dtype = {{"float16", float16}, {"bfloat16", bfloat16}, {"float32", float32}}};
}

// What a change of a parameter means to those who follow a case over time.
struct Effect {
  enum class Unset {
    kUnknown,  // It has a default, so a result that lacks it is of an earlier release.
    kLenient,  // There is then no limit.
    kStrict,   // It grants something.
  };

  bool lower_loosens = false;
  Unset unset = Unset::kUnknown;
  // It is a guard that release 1 lacks, which must not start a new level in that release's series.
  bool later_guard = false;
};
inline constexpr Effect kFloor = {.lower_loosens = true};
inline constexpr Effect kOptionalLimit = {.unset = Effect::Unset::kLenient};
inline constexpr Effect kOptionalFloor = {.lower_loosens = true, .unset = Effect::Unset::kLenient};
inline constexpr Effect kAllowance = {.unset = Effect::Unset::kStrict};

struct Parameter {
  std::string_view name;
  Default preset;
  std::string_view description;
  bool is_switch = false;  // Takes 0 or 1.
  Effect effect = {};
};

// The parameters of one judgement. It remembers each value that the standard reads, defaults
// included, so that the result can state them all.
class Parameters {
 public:
  using Values = std::map<std::string, double, std::less<>>;

  // Refuses a name that is not `known`, and a value that is negative or not finite.
  static Status Validate(const Values& given, const std::vector<Parameter>& known);

  // `given` is valid. `known` must outlive this.
  Parameters(Values given, const std::vector<Parameter>& known, const Dtype& dtype)
      : given_(std::move(given)), known_(known), dtype_(dtype) {}

  // The value given, else the default. Unset if there is neither, or no such parameter.
  Number Find(std::string_view name) { return Find(name, Preset(name)); }
  // The same with a default that the standard has worked out.
  Number Find(std::string_view name, Number fallback);
  // For a parameter that always has a default.
  double Get(std::string_view name) { return Find(name).value_or(0); }
  double Get(std::string_view name, double fallback) {
    return Find(name, fallback).value_or(fallback);
  }
  bool Switch(std::string_view name) { return Get(name) != 0; }

  // Neither counts as reading it.
  Number Preset(std::string_view name) const;
  bool Given(std::string_view name) const { return given_.contains(name); }

  // States a parameter that has no effect here, unless it was given a value of its own.
  void StateIfDefault(std::string_view name) {
    if (!Given(name) || given_.find(name)->second == Preset(name)) Find(name);
  }

  const Values& used() const { return used_; }
  // The names that were given but never read.
  std::vector<std::string> Unused() const;

 private:
  Values given_;
  Values used_;
  const std::vector<Parameter>& known_;
  const Dtype& dtype_;
};

}  // namespace precision
