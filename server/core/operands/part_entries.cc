#include "server/core/operands/part_entries.h"

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/core/base/numbers.h"

namespace precision {
namespace {

// Splits "block#3" or "block#3.grad" into the name of the first run and the step, from 0.
std::pair<std::string, int64_t> RunOf(const std::string& name) {
  const size_t mark = name.rfind('#');
  if (mark == std::string::npos) return {name, 0};
  const size_t end = std::min(name.find_first_not_of("0123456789", mark + 1), name.size());
  const int64_t run =
      ParseInteger(std::string_view(name).substr(mark + 1, end - mark - 1)).value_or(0);
  if (run < 2 || (end < name.size() && name.substr(end) != ".grad")) return {name, 0};
  return {name.substr(0, mark) + name.substr(end), run - 1};
}

}  // namespace

Entries GatherByName(std::span<const PartListing> listings) {
  Entries gathered;
  absl::flat_hash_map<std::string, size_t> places;
  const bool lone = std::ranges::all_of(listings, [](const PartListing& listing) {
    return listing.entries->size() == 1 && !listing.entries->front().open_file;
  });
  for (int file = 0; file < std::ssize(listings); ++file) {
    for (const Entry& entry : *listings[file].entries) {
      const auto [place, is_new] = places.try_emplace(lone ? "" : entry.name, gathered.size());
      if (is_new) gathered.push_back(entry);
      std::vector<EntryPart>& parts = gathered[place->second].parts;
      // Only the first gap is named, as a list of them for each name and file could be very long.
      const int next = parts.empty() ? 0 : parts.back().file + 1;
      if (next < file) parts.push_back({listings[next].label, nullptr, next});
      parts.push_back(
          {listings[file].label, entry.kind == Entry::Kind::kOther ? nullptr : &entry, file});
    }
  }
  for (Entry& entry : gathered) {
    const int next = entry.parts.back().file + 1;
    if (next < std::ssize(listings)) entry.parts.push_back({listings[next].label, nullptr, next});
  }
  return gathered;
}

Entries GatherRuns(const Entries& entries, absl::FunctionRef<bool(const std::string&)> joins) {
  Entries gathered;
  absl::flat_hash_map<std::string, size_t> places;
  std::vector<std::vector<std::pair<int64_t, const Entry*>>> runs;
  for (const Entry& entry : entries) {
    auto [name, step] = RunOf(entry.name);
    if (step > 0 && (entry.kind == Entry::Kind::kOther || !joins(name)))
      name = entry.name, step = 0;
    const auto [place, is_new] = places.try_emplace(name, gathered.size());
    if (is_new) {
      gathered.push_back(entry);
      gathered.back().name = name;
      runs.emplace_back();
    }
    runs[place->second].emplace_back(step, &entry);
  }
  for (size_t i = 0; i < gathered.size(); ++i) {
    if (runs[i].size() == 1 && runs[i][0].first == 0) continue;
    std::ranges::sort(runs[i]);
    int64_t next = 0;
    for (const auto& [step, entry] : runs[i]) {
      if (step > next) gathered[i].parts.push_back({fmt::format("step {}", next), nullptr});
      gathered[i].parts.push_back(
          {fmt::format("step {}", step), entry->kind == Entry::Kind::kOther ? nullptr : entry});
      gathered[i].offset = std::min(gathered[i].offset, entry->offset);
      next = step + 1;
    }
  }
  return gathered;
}

}  // namespace precision
