#include "server/core/check/policy.h"

#include <algorithm>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <utility>

#include "server/core/base/escape.h"
#include "server/core/base/numbers.h"
#include "server/core/base/text.h"
#include "server/core/base/text_file.h"
#include "server/core/standards/judgement.h"

namespace precision {
namespace {

using Json = nlohmann::json;

Status ReadParams(const Json& json, v1::Criteria& criteria) {
  if (!json.is_object()) return Invalid("it must be an object");
  for (const auto& [name, value] : json.items()) {
    const std::optional<double> number =
        ParseNumber(value.is_string() ? value.get<std::string>() : value.dump());
    if (!number || !(*number >= 0 && *number < INFINITY)) {
      return Invalid("{} must be a finite number that is not negative", name);
    }
    const auto taken = [&name = name](const Standard& standard) { return standard.Takes(name); };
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
                              {"dtype", &entry.dtype},
                              {"output", &entry.output}},
                             {"criteria", "enforce"}));
  if (entry.name.empty()) return Invalid("it needs a name");
  for (const std::string* const pattern :
       {&entry.project, &entry.op, &entry.device, &entry.dtype, &entry.output}) {
    if (Trim(*pattern) != *pattern)
      return Invalid(
          "the pattern \"{}\" starts or ends with white space, so it would match nothing",
          *pattern);
  }
  if (const auto dtype = FindDtype(entry.dtype); dtype.ok()) entry.dtype = (*dtype)->name;
  if (std::ranges::none_of(AllDtypes(),
                           [&](const Dtype& d) { return MatchesPattern(entry.dtype, d.name); })) {
    return Invalid("no dtype matches \"{}\"", entry.dtype);
  }
  const Json enforce = json.value("enforce", Json(false));
  if (!enforce.is_boolean()) return Invalid("enforce must be true or false");
  entry.enforce = enforce.get<bool>();
  if (!json.contains("criteria")) return Invalid("it needs criteria");
  return Within("criteria", ReadCriteria(json["criteria"], entry.criteria));
}

bool Chooses(const v1::Criteria& criteria) {
  return !criteria.standard().empty() || !criteria.op_type().empty();
}

// Whether `offered` would judge in another way than the request asks for or implies.
bool Conflicts(const v1::Criteria& offered, const v1::Criteria& asked, bool has_baseline) {
  if (!Chooses(offered)) return false;
  const StatusOr<const Standard*> standard = SelectStandard(offered, has_baseline);
  if (!Chooses(asked)) return has_baseline && !(*standard)->uses_baseline;
  if (standard != SelectStandard(asked, has_baseline)) return true;
  return (*standard)->name == "op_type" && !offered.op_type().empty() && !asked.op_type().empty() &&
         CanonicalOpType(offered.op_type()) != CanonicalOpType(asked.op_type());
}

// Returns false, and changes nothing, if the two conflict.
bool FillIn(const v1::Criteria& from, bool has_baseline, v1::Criteria& criteria) {
  v1::Criteria filled = from;
  filled.clear_params();
  filled.MergeFrom(criteria);
  const StatusOr<const Standard*> standard = SelectStandard(filled, has_baseline);
  if (!standard.ok() || Conflicts(from, criteria, has_baseline)) return false;
  for (const auto& param : from.params()) {
    if ((*standard)->Takes(param.first)) filled.mutable_params()->insert(param);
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
  // A name that was misread would match nothing, and its entry would lapse in silence.
  if (json.dump().find(kReplacement) != std::string::npos)
    return Invalid("it has text in an old encoding; save it as UTF-8");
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

std::string Policy::Apply(const Target& target, v1::Criteria& criteria) const {
  const Operand& actual = target.actual;
  // A sum of parts goes by their dtype, and not by the wider one that holds it.
  const Dtype* const own = actual.nominal();
  const auto serves = [&](const Entry& entry, const Dtype* dtype) {
    // A tensor with scales goes by the dtype of its codes, and by that of its values.
    const bool by_codes = dtype == own && actual.quantisation &&
                          MatchesPattern(entry.dtype, actual.quantisation->codes->name);
    return MatchesPattern(entry.project, target.subject.project()) &&
           MatchesPattern(entry.op, target.subject.op()) &&
           MatchesPattern(entry.device, target.subject.device()) &&
           std::ranges::any_of(target.names,
                               std::bind_front(MatchesPattern, std::cref(entry.output))) &&
           (by_codes || MatchesPattern(entry.dtype, dtype->name));
  };
  // A request cannot step out from under an enforced entry by naming another dtype.
  auto found = std::ranges::find_if(entries_, [&](const Entry& one) { return serves(one, own); });
  if (!criteria.judge_as().empty() && (found == entries_.end() || !found->enforce)) {
    const Dtype* const judged = FindDtype(criteria.judge_as()).value_or(own);
    found = std::ranges::find_if(
        entries_, [&](const Entry& one) { return serves(one, one.enforce ? own : judged); });
  }
  if (found == entries_.end()) return "";
  if (found->enforce) criteria = found->criteria;
  return found->enforce || FillIn(found->criteria, target.has_baseline, criteria) ? found->name
                                                                                  : "";
}

}  // namespace precision
