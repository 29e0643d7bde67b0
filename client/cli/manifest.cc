#include "client/cli/manifest.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <sstream>
#include <string_view>
#include <utility>

#include "server/core/base/descriptor.h"
#include "server/core/base/escape.h"
#include "server/core/base/text.h"
#include "server/core/base/text_file.h"
#include "server/core/tensor/inputs.h"

namespace precision {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kMaxDepth = 32;

std::string AsText(const Json& value) {
  // With its keys sorted, so that equal objects give equal text.
  return value.is_string() ? value.get<std::string>() : nlohmann::json(value).dump();
}

Status Merge(const std::string& key, const Json& object, std::map<std::string, std::string>& into) {
  if (!object.is_object()) return Invalid("{} must be an object", key);
  for (const auto& [name, value] : object.items()) into[name] = AsText(value);
  return OkStatus();
}

// They come before those of the flags, as the first that matches an output is used.
Status AddCriteria(const Json& by_output, CaseSpec& spec) {
  if (!by_output.is_object()) return Invalid("criteria must be an object");
  auto place = spec.criteria.begin();
  for (const auto& [pattern, object] : by_output.items()) {
    if (!object.is_object()) return Invalid("criteria: {} must be an object", pattern);
    std::map<std::string, std::string> settings;
    for (const auto& [key, value] : object.items()) {
      if (key == "set" || key == "params") {
        RETURN_IF_ERROR(Merge(key, value, settings));
      } else {
        settings[key] = AsText(value);
      }
    }
    place = spec.criteria.emplace(place, pattern, std::move(settings)) + 1;
  }
  return OkStatus();
}

Status SetInputFiles(const Json& paths, const std::string& folder, CaseSpec& spec) {
  spec.input_files.clear();
  spec.input_folder = folder;
  for (const Json& path : paths.is_array() ? paths : Json::array({paths})) {
    if (!path.is_string() || AsText(path).empty()) return Invalid("inputs must be a list of paths");
    spec.input_files.push_back(std::filesystem::path(folder) / AsText(path));
  }
  return OkStatus();
}

Status SetField(const std::string& key, const Json& value, const std::string& folder,
                CaseSpec& spec) {
  if (key == "set" || key == "params") return Merge(key, value, spec.params);
  if (key == "label" || key == "labels") return Merge(key, value, spec.labels);
  if (key == "criteria") return AddCriteria(value, spec);
  if (key == "inputs" || key == "input") return SetInputFiles(value, folder, spec);
  if (key == "crashed" && AsText(value).empty()) return Invalid("crashed must be a path");
  std::string name = key == "case_name" ? "case" : key;
  std::ranges::replace(name, '_', '-');
  if (std::ranges::count(CaseLists(), name, &CaseField::name) > 0) {
    std::vector<std::string>& list = spec.lists[name] = {};
    for (const auto& item : value.items())
      list.push_back((value.is_object() ? item.key() + "=" : "") + AsText(item.value()));
  } else if (std::ranges::count(AllInputs(), name, &InputKind::flag) > 0 || key == "order" ||
             key == "crashed") {
    if (!value.is_string()) return Invalid("{} must be a path", key);
    spec.fields[name] = std::filesystem::path(folder) / AsText(value);
  } else if (std::ranges::count(CaseFields(), name, &CaseField::name) > 0) {
    spec.fields[name] = AsText(value);
  } else {
    return Invalid(
        "unknown key \"{}\"; the keys are actual, golden, inputs, set, criteria, labels, "
        "known_failure, {}, {}",
        key, JoinNames(CaseFields()), JoinNames(CaseLists()));
  }
  return OkStatus();
}

Status SetKnownFailure(const Json& reason, ManifestLine& line) {
  if (reason == false) return OkStatus();
  if (!reason.is_string() || Trim(AsText(reason)).empty())
    return Invalid("known_failure must be text that gives the reason");
  line.known_failure = line.spec.labels["known_failure"] = AsText(reason);
  return OkStatus();
}

Status ParseLine(std::string_view text, const std::string& folder, ManifestLine& line) {
  Json json;
  int deepest = 0;
  try {
    json = Json::parse(text, [&](int depth, auto /*event*/, auto& /*value*/) {
      deepest = std::max(deepest, depth);
      return depth <= kMaxDepth;
    });
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    return Invalid("it is not JSON: {}", Abbreviate(what.substr(what.find(": ") + 2), 200));
  }
  if (deepest > kMaxDepth) return Invalid("it is nested more than {} deep", kMaxDepth);
  if (!json.is_object()) return Invalid("it is not a JSON object");
  Status status;
  for (const auto& [key, value] : json.items()) {
    if (value.is_null()) continue;
    status.Update(key == "known_failure" || key == "known-failure"
                      ? SetKnownFailure(value, line)
                      : SetField(key, value, folder, line.spec));
  }
  // A server marks every failure that has the id, and other cases may share it.
  if (!line.known_failure.empty() && !line.spec.Get("request-id").empty())
    line.spec.fields["request-id"] += fmt::format("/known-{}", line.number);
  return status;
}

struct CaseText {
  int line;
  std::string_view json;
};

std::vector<CaseText> OneOnEachLine(std::string_view text) {
  std::vector<CaseText> cases;
  int number = 0;
  for (const std::string_view line : Split(text, '\n')) {
    ++number;
    if (!Trim(line).empty()) cases.push_back({number, Trim(line)});
  }
  return cases;
}

// The members of one array, or objects one after another, however they are broken into lines. If
// they are not that, all of the text is the one case, whose error says where it goes wrong.
std::vector<CaseText> OfAnyLayout(std::string_view text) {
  const bool is_array = Trim(text).starts_with('[');
  if (is_array && !Json::accept(text)) return {{1, text}};
  std::istringstream in{std::string(text)};
  std::vector<CaseText> cases;
  int line = 1;
  for (size_t end = is_array ? text.find('[') + 1 : 0, counted = 0;;) {
    const size_t start = text.find_first_not_of(" \t\r\n,]", end);
    if (start == std::string_view::npos) return cases;
    line += static_cast<int>(std::count(text.begin() + counted, text.begin() + start, '\n'));
    counted = start;
    try {
      Json parsed;
      in.seekg(static_cast<std::streamoff>(start)) >> parsed;
    } catch (const Json::exception&) {
      cases.push_back({line, text.substr(start)});
      return cases;
    }
    end = std::min(static_cast<size_t>(in.tellg()), text.size());
    cases.push_back({line, text.substr(start, end - start)});
  }
}

std::vector<CaseText> CasesOf(std::string_view text) {
  std::vector<CaseText> lines = OneOnEachLine(text);
  if (lines.empty()) return lines;
  const std::string_view first = lines[0].json;
  const bool is_array = first.starts_with('[') && (lines.size() == 1 || !Json::accept(first));
  return is_array || first == "{" ? OfAnyLayout(text) : lines;
}

}  // namespace

std::vector<ManifestLine> ParseManifest(std::string_view bytes, const std::string& folder,
                                        const CaseSpec& defaults) {
  const std::string text = DecodeTextFile(bytes);
  std::vector<ManifestLine> lines;
  for (const auto& [number, json] : CasesOf(text)) {
    ManifestLine& next = lines.emplace_back(ManifestLine{number, OkStatus(), defaults});
    next.status = ParseLine(json, folder, next);
  }
  return lines;
}

StatusOr<std::vector<ManifestLine>> ReadManifest(const std::string& path,
                                                 const CaseSpec& defaults) {
  const bool piped = path == "-";
  ASSIGN_OR_RETURN(const std::string bytes, ReadWholeFile(piped ? "/dev/stdin" : path));
  // A pipe such as <(...) has a folder in name only.
  std::error_code error;
  const bool regular = !piped && std::filesystem::is_regular_file(path, error);
  std::vector<ManifestLine> lines =
      ParseManifest(bytes, regular ? std::filesystem::path(path).parent_path() : "", defaults);
  if (lines.empty()) return Invalid("{}: it lists no case", path);
  return lines;
}

}  // namespace precision
