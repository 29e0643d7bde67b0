#include "server/check/matching.h"

#include <algorithm>
#include <map>

#include "server/base/text.h"

namespace precision {
namespace {

bool IsUnnamed(const Entries& entries) { return entries.size() == 1 && entries[0].name.empty(); }

std::string Names(const Entries& entries) {
  constexpr size_t kShown = 12;
  if (IsUnnamed(entries)) return "one tensor with no name";
  const std::string names = JoinNames(std::span(entries).first(std::min(entries.size(), kShown)));
  return entries.size() > kShown ? fmt::format("{} and {} more", names, entries.size() - kShown)
                                 : names;
}

using Index = std::map<std::string_view, const Entry*>;

Index ByName(const Entries& entries) {
  Index index;
  for (const Entry& entry : entries) index[entry.name] = &entry;
  return index;
}

}  // namespace

Status SelectKey(const std::string& key, Entries& entries) {
  if (key.empty() || IsUnnamed(entries)) return OkStatus();
  const auto found = std::ranges::find(entries, key, &Entry::name);
  if (found == entries.end()) {
    return Invalid("no tensor is named \"{}\"; the file has {}", key, Names(entries));
  }
  entries = {*found};
  return OkStatus();
}

StatusOr<std::vector<Match>> MatchEntries(const Entries& actual, const Entries& golden,
                                          const Entries* baseline) {
  std::vector<Match> matches;
  const bool single = actual.size() == 1 && golden.size() == 1;
  if (single) {
    matches.push_back({"", {actual.data(), golden.data()}});
  } else {
    Index actuals = ByName(actual);
    const Index goldens = ByName(golden);
    for (const Entry& entry : golden)
      matches.push_back({entry.name, {actuals[entry.name], &entry}});
    if (std::ranges::none_of(matches,
                             [](const Match& m) { return m.entries[kActual] != nullptr; })) {
      return Invalid(
          "no tensor names match: the actual has {}; the golden has {}. Pick one with a key "
          "(--key)",
          Names(actual), Names(golden));
    }
    for (const Entry& entry : actual) {
      if (!goldens.contains(entry.name)) matches.push_back({entry.name, {&entry}});
    }
  }
  if (baseline == nullptr) return matches;
  Index baselines = ByName(*baseline);
  for (Match& match : matches) {
    auto& [from_actual, from_golden, from_baseline] = match.entries;
    if (from_actual == nullptr || from_golden == nullptr) continue;
    const std::string& name = from_golden->name.empty() ? from_actual->name : from_golden->name;
    from_baseline = single && baseline->size() == 1 ? baseline->data() : baselines[name];
    if (from_baseline == nullptr) {
      return Invalid("baseline: no tensor is named \"{}\"; it has {}", name, Names(*baseline));
    }
  }
  return matches;
}

}  // namespace precision
