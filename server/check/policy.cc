#include "server/check/policy.h"

#include <fnmatch.h>

#include <nlohmann/json.hpp>
#include <set>

#include "server/base/text.h"
#include "server/standards/judgement.h"

namespace precision {
namespace {

using Json = nlohmann::json;

bool Matches(const std::string& pattern, std::string_view text) {
  return fnmatch(pattern.c_str(), std::string(text).c_str(), 0) == 0;
}

bool Takes(const Standard& standard, std::string_view parameter) {
  return std::ranges::count(standard.parameters, parameter, &Parameter::name) > 0;
}

Status ReadParams(const Json& json, v1::Criteria& criteria) {
  if (!json.is_object()) return Invalid("it must be an object");
  for (const auto& [name, value] : json.items()) {
    const std::optional<double> number =
        ParseNumber(value.is_string() ? value.get<std::string>() : value.dump());
    if (!number || !(*number >= 0 && *number < INFINITY)) {
      return Invalid("{} must be a finite number that is not negative", name);
    }
    const auto taken = [&name = name](const Standard& standard) { return Takes(standard, name); };
    if (std::ranges::none_of(AllStandards(), taken)) return Invalid("no standard takes {}", name);
    (*criteria.mutable_params())[name] = *number;
  }
  return OkStatus();
}

// A misspelt field is refused: left out, it would widen the entry or loosen its criteria.
Status ReadFields(const Json& json, const std::map<std::string, std::string*>& texts,
                  const std::set<std::string>& others) {
  if (!json.is_object()) return Invalid("it must be an object");
  for (const auto& [name, value] : json.items()) {
    if (others.contains(name)) continue;
    const auto field = texts.find(name);
    if (field == texts.end()) {
      std::vector<std::string> known(others.begin(), others.end());
      for (const auto& text : texts) known.push_back(text.first);
      return Invalid("unknown field \"{}\"; the fields are {}", name, Join(known));
    }
    if (!value.is_string()) return Invalid("{} must be a string", name);
    *field->second = value.get<std::string>();
  }
  return OkStatus();
}

Status ReadCriteria(const Json& json, v1::Criteria& criteria) {
  RETURN_IF_ERROR(ReadFields(json,
                             {{"standard", criteria.mutable_standard()},
                              {"op_type", criteria.mutable_op_type()},
                              {"judge_as", criteria.mutable_judge_as()}},
                             {"params"}));
  if (json.contains("params"))
    RETURN_IF_ERROR(Within("params", ReadParams(json["params"], criteria)));
  return ValidateCriteria(criteria);
}

Status ReadEntry(const Json& json, Policy::Entry& entry) {
  RETURN_IF_ERROR(ReadFields(json,
                             {{"name", &entry.name},
                              {"project", &entry.project},
                              {"op", &entry.op},
                              {"device", &entry.device},
                              {"dtype", &entry.dtype}},
                             {"criteria", "enforce"}));
  if (entry.name.empty()) return Invalid("it needs a name");
  if (const auto dtype = FindDtype(entry.dtype); dtype.ok()) entry.dtype = (*dtype)->name;
  if (std::ranges::none_of(AllDtypes(),
                           [&](const Dtype& d) { return Matches(entry.dtype, d.name); })) {
    return Invalid("no dtype matches \"{}\"", entry.dtype);
  }
  const Json enforce = json.value("enforce", Json(false));
  if (!enforce.is_boolean()) return Invalid("enforce must be true or false");
  entry.enforce = enforce.get<bool>();
  if (!json.contains("criteria")) return Invalid("it needs criteria");
  return Within("criteria", ReadCriteria(json["criteria"], entry.criteria));
}

// Returns false, and changes nothing, if `from` is for another standard than the one asked for.
bool FillIn(const v1::Criteria& from, bool has_baseline, v1::Criteria& criteria) {
  v1::Criteria filled = from;
  filled.clear_params();
  filled.MergeFrom(criteria);
  const StatusOr<const Standard*> standard = SelectStandard(filled, has_baseline);
  if (!standard.ok() ||
      (!from.standard().empty() && SelectStandard(from, has_baseline) != standard)) {
    return false;
  }
  for (const auto& param : from.params()) {
    if (Takes(**standard, param.first)) filled.mutable_params()->insert(param);
  }
  criteria = std::move(filled);
  return true;
}

}  // namespace

StatusOr<Policy> Policy::Parse(std::string_view text) {
  Json json;
  try {
    json = Json::parse(DecodeTextFile(text), nullptr, true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    return Invalid("{}", what.substr(what.find("] ") + 2));
  }
  RETURN_IF_ERROR(ReadFields(json, {}, {"entries"}));
  if (!json["entries"].is_array()) return Invalid("it needs a list named entries");
  Policy policy;
  std::set<std::string> names;
  for (const Json& item : json["entries"]) {
    Entry& entry = policy.entries_.emplace_back();
    RETURN_IF_ERROR(
        Within(fmt::format("entry {}", policy.entries_.size()), ReadEntry(item, entry)));
    if (!names.insert(entry.name).second)
      return Invalid("two entries are named \"{}\"", entry.name);
  }
  return policy;
}

std::string Policy::Apply(const v1::Subject& subject, const Dtype& dtype, bool has_baseline,
                          v1::Criteria& criteria) const {
  const Dtype* const judged =
      criteria.judge_as().empty() ? &dtype : FindDtype(criteria.judge_as()).value_or(&dtype);
  for (const Entry& entry : entries_) {
    // A request cannot step out from under an enforced entry by naming another dtype.
    if (!Matches(entry.project, subject.project()) || !Matches(entry.op, subject.op()) ||
        !Matches(entry.device, subject.device()) ||
        !Matches(entry.dtype, entry.enforce ? dtype.name : judged->name)) {
      continue;
    }
    if (entry.enforce) criteria = entry.criteria;
    return entry.enforce || FillIn(entry.criteria, has_baseline, criteria) ? entry.name : "";
  }
  return "";
}

}  // namespace precision
