#include "server/core/operands/matching.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_replace.h"
#include "server/core/base/text.h"

namespace precision {
namespace {

using Kind = Entry::Kind;
using Index = absl::flat_hash_map<std::string_view, const Entry*>;

bool IsUnnamed(const Entries& entries) { return entries.size() == 1 && entries[0].name.empty(); }

std::string Some(std::vector<std::string> names) {
  constexpr size_t kShown = 12;
  const size_t hidden = names.size() - std::min(names.size(), kShown);
  names.resize(names.size() - hidden);
  return hidden > 0 ? fmt::format("{} and {} more", Join(names), hidden) : Join(names);
}

std::string Names(const Entries& entries) {
  if (IsUnnamed(entries)) return "one tensor with no name";
  std::vector<std::string> names;
  for (const Entry& entry : entries) {
    if (entry.kind != Kind::kOther) names.push_back(entry.name);
  }
  return Some(std::move(names));
}

// Two of SGLang's files match on every pair of their names.
bool IsIndexed(const Entry& entry) {
  return !entry.payload.empty() && !entry.alias.empty() && entry.alias != entry.name;
}

// The entries that can be compared.
struct Side {
  explicit Side(const Entries* entries) {
    int tensors = 0;
    for (const Entry& entry : entries != nullptr ? std::span(*entries) : std::span<const Entry>()) {
      if (entry.kind != Kind::kOther) by_name[entry.name] = &entry;
      if (entry.kind == Kind::kTensor) lone = ++tensors == 1 ? &entry : nullptr;
    }
  }

  // Lets each entry that has no partner by name take one whose name or alias is its own, if only
  // one is on each side.
  void AdoptAliases(const Side& goldens) {
    const auto has_alias = [](const auto& named) { return !named.second->alias.empty(); };
    if (std::ranges::none_of(by_name, has_alias) &&
        std::ranges::none_of(goldens.by_name, has_alias))
      return;
    std::map<std::string_view, std::array<std::vector<const Entry*>, 2>> spare;
    for (const int side : {0, 1}) {
      for (const auto& [name, entry] : (side == 0 ? *this : goldens).by_name) {
        if ((side == 0 ? goldens : *this).Find(name) == nullptr)
          spare[entry->alias.empty() ? name : entry->alias][side].push_back(entry);
      }
    }
    for (const auto& [alias, sides] : spare) {
      if (sides[0].size() != 1 || sides[1].size() != 1 ||
          (IsIndexed(*sides[0][0]) && IsIndexed(*sides[1][0])))
        continue;
      by_name.erase(sides[0][0]->name);
      by_name[sides[1][0]->name] = sides[0][0];
    }
  }

  const Entry* Find(std::string_view name) const {
    const auto found = by_name.find(name);
    return found == by_name.end() ? nullptr : found->second;
  }

  Index by_name;
  const Entry* lone = nullptr;  // The only tensor.
};

// Two files of one tensor each match whatever the names, unless those say otherwise.
bool MatchAlone(const Side& actual, const Side& golden) {
  if (actual.lone == nullptr || golden.lone == nullptr) return false;
  if (actual.lone->name == golden.lone->name) return true;
  if (actual.lone->open_file && golden.lone->open_file) return false;
  const std::string& one = actual.lone->positions;
  const std::string& other = golden.lone->positions;
  return golden.Find(actual.lone->name) == nullptr && actual.Find(golden.lone->name) == nullptr &&
         (one.empty() || other.empty() || one == other);
}

const std::string& OwnName(const Match& match) {
  return match.entries[match.entries[kGolden]->name.empty() ? kActual : kGolden]->name;
}

// Whether a tensor's name says what it is, such as "attention_mask", and not whose.
bool IsNamedForItsRole(int input, const Entry& entry, const std::vector<Match>& matches) {
  std::string role(AllInputs()[input].prefix);
  role.pop_back();
  std::ranges::replace(role, '-', '_');
  const std::string name = Lowercase(entry.name);
  if (entry.chosen || name.empty() || name == "arr_0") return true;
  const auto names_an_output = [&](const Match& match) {
    return name.starts_with(Lowercase(match.name) + "_");
  };
  return (name.ends_with(role) || name.ends_with(role + "s")) &&
         std::ranges::none_of(matches, names_an_output);
}

// A lone mask or set of scales serves every pair, unless its name may be an output's that was
// misspelt. Of several, each serves the pair of its name.
Status Qualify(int input, const Entries& entries, std::vector<Match>& matches) {
  const Side side(&entries);
  const auto pairs = std::ranges::count_if(
      matches, [](const Match& match) { return match.paired() && !match.incidental(); });
  const bool for_all =
      side.lone != nullptr && (pairs == 1 || IsNamedForItsRole(input, *side.lone, matches)) &&
      (side.lone->name.empty() || std::ranges::count(matches, side.lone->name, &Match::name) == 0);
  bool used = false;
  for (Match& match : matches) {
    if (!match.paired() || match.incidental()) continue;
    match.entries[input] = for_all ? side.lone : side.Find(OwnName(match));
    used = used || match.entries[input] != nullptr;
  }
  if (used) return OkStatus();
  return Invalid(
      "{}: no tensor is named like an output; it has {}. To let one serve them all, pick it "
      "(--{}key)",
      InputName(input), Names(entries), AllInputs()[input].prefix);
}

// Gives each pair its entry from the baseline.
Status Accompany(int input, const Entries& entries, const Side& golden, bool alone,
                 std::vector<Match>& matches) {
  const Side named(&entries);
  Side side = named;
  side.AdoptAliases(golden);
  for (Match& match : matches) {
    if (!match.paired()) continue;
    const std::string& name = OwnName(match);
    const Entry*& entry = match.entries[input] = side.Find(name);
    if (entry == nullptr && !match.entries[kActual]->original.empty())
      entry = named.Find(match.entries[kActual]->original);
    if (entry != nullptr || match.incidental()) continue;
    if (alone) entry = side.lone;
    if (entry == nullptr)
      return Invalid("{}: no tensor is named \"{}\"; it has {}", InputName(input), name,
                     Names(entries));
  }
  return OkStatus();
}

}  // namespace

bool Match::incidental() const {
  return entries[kActual]->kind == Kind::kNumbers || entries[kGolden]->kind == Kind::kNumbers;
}

Status SelectKey(const std::string& key, Entries& entries) {
  if (key.empty() || IsUnnamed(entries)) return OkStatus();
  const auto found = std::ranges::find(entries, key, &Entry::name);
  if (found == entries.end() || found->kind == Kind::kOther) {
    return Invalid("no tensor is named \"{}\"; the file has {}", key, Names(entries));
  }
  entries = {*found};
  entries[0].kind = Kind::kTensor;
  entries[0].chosen = true;
  return OkStatus();
}

Status Rename(const v1::Selection& selection, Entries& entries) {
  if (selection.renames().empty() || IsUnnamed(entries)) return OkStatus();
  for (Entry& entry : entries) {
    entry.original = entry.name;
    for (std::string* const name : {&entry.name, &entry.alias}) {
      for (const v1::Selection::Rename& rename : selection.renames()) {
        if (name->empty() || name->size() > kMaxTensorNameBytes) break;
        *name = rename.from().empty() ? rename.to() + *name
                                      : absl::StrReplaceAll(*name, {{rename.from(), rename.to()}});
      }
    }
  }
  return Within("after renaming", CheckNames(entries));
}

bool IsSelected(const v1::Selection& selection, std::span<const std::string_view> names) {
  const auto matches = [&](const std::string& pattern) {
    return std::ranges::any_of(names, std::bind_front(MatchesPattern, std::cref(pattern)));
  };
  return (selection.only().empty() || std::ranges::any_of(selection.only(), matches)) &&
         std::ranges::none_of(selection.skip(), matches);
}

StatusOr<Matches> MatchEntries(const Listings& listings) {
  Side actual(listings[kActual]);
  const Side golden(listings[kGolden]);
  actual.AdoptAliases(golden);
  const bool alone = MatchAlone(actual, golden);
  Matches matches;
  std::vector<Match>& list = matches.list;
  std::set<std::string> left_out;
  for (const Entry& entry : *listings[kGolden]) {
    const Entry* const partner = alone && &entry == golden.lone ? actual.lone
                                 : entry.kind == Kind::kOther   ? nullptr
                                                                : actual.Find(entry.name);
    if (partner != nullptr || entry.kind == Kind::kTensor) {
      list.push_back({entry.name.empty() && partner != nullptr ? partner->name : entry.name,
                      {partner, &entry}});
    } else {
      left_out.insert(entry.name);
    }
  }
  if (std::ranges::none_of(list, [](const Match& match) {
        return match.paired() && (match.entries[kActual]->kind == Kind::kTensor ||
                                  match.entries[kGolden]->kind == Kind::kTensor);
      })) {
    return Invalid(
        "no tensor names match: the actual has {}; the golden has {}. Pick one with a key (--key), "
        "or map the names (--rename)",
        Names(*listings[kActual]), Names(*listings[kGolden]));
  }
  absl::flat_hash_set<const Entry*> taken;
  for (const Match& match : list) taken.insert(match.entries[kActual]);
  for (const Entry& entry : *listings[kActual]) {
    if (taken.contains(&entry)) continue;
    if (entry.kind == Kind::kTensor) {
      list.push_back({entry.name, {&entry}});
    } else {
      left_out.insert(entry.name);
    }
  }
  if (alone && list.size() == 1) list[0].name.clear();
  matches.left_out = Some({left_out.begin(), left_out.end()});
  for (int input = kGolden + 1; input < kInputs; ++input) {
    if (listings[input] == nullptr) continue;
    RETURN_IF_ERROR(AllInputs()[input].form == InputKind::Form::kOperand
                        ? Accompany(input, *listings[input], golden, alone, list)
                        : Qualify(input, *listings[input], list));
  }
  return matches;
}

}  // namespace precision
