#include "server/core/formats/folder.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_split.h"
#include "server/core/base/escape.h"
#include "server/core/base/numbers.h"
#include "server/core/base/text.h"
#include "server/core/formats/json_walk.h"

namespace precision {
namespace {

constexpr std::string_view kManifest = "dump.json";
constexpr std::string_view kIndexKey = "dump_index=";
constexpr std::string_view kNameKey = "name=";
constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kEndings[] = {".pt",  ".pth", ".npy", ".npz", ".safetensors", ".bin",
                                         ".raw", ".dat", ".pb",  ".txt", ".csv"};
constexpr int64_t kEntryBytes = 1024;

std::string_view BaseOf(std::string_view name) { return name.substr(name.rfind('/') + 1); }
std::string_view FolderOf(std::string_view name) { return name.substr(0, name.rfind('/') + 1); }
bool IsManifest(const FolderFile& file) { return BaseOf(file.name) == kManifest; }

std::string_view Stem(std::string_view name) {
  for (const std::string_view ending : kEndings) {
    if (name.ends_with(ending)) return name.substr(0, name.size() - ending.size());
  }
  return name;
}

Entry EntryOf(const FolderFile& file, std::string name) {
  return {.name = std::move(name),
          .open = {},
          .offset = file.offset,
          .open_file = file.open,
          .file_name = file.name};
}

// A name that comes again gets "#2", as the later run of one layer.
void NumberRepeats(Entries& entries) {
  absl::flat_hash_map<std::string, int> seen;
  for (Entry& entry : entries) {
    if (const int count = ++seen[entry.name]; count > 1) {
      entry.name += fmt::format("#{}", count);
      entry.alias.clear();
    }
  }
}

// "step0/proc123/" as "step0/rank0/", since the number of a process differs between runs.
std::string StepAndRank(std::string_view folder) {
  std::string name;
  for (const std::string_view part : Split(folder, '/')) {
    const bool process = part.starts_with("proc") && ParseInteger(part.substr(4));
    if (!part.empty()) name.append(process || part == "rank" ? "rank0" : part).append("/");
  }
  return name;
}

class MsprobeDump {
 public:
  explicit MsprobeDump(const std::vector<FolderFile>& files) {
    for (const FolderFile& file : files) by_name_[file.name] = &file;
  }

  Status Add(const FolderFile& manifest, const std::string& prefix, Spool& spool) {
    ASSIGN_OR_RETURN(const OpenedFile opened, manifest.open());
    std::string task;
    const size_t before = entries.size();
    RETURN_IF_ERROR(WalkJson(*opened.bytes, {}, spool, [&](const JsonText& found) {
      if (found.path.size() == 1 && found.path[0] == "task") task = found.text;
      // -1 stands for a tensor that was not saved.
      if (found.path.size() > 2 && found.path[0] == "data" &&
          std::ranges::count(found.path.last(2), "data_name") > 0 && found.text != "-1") {
        AddTensor(fmt::format("{}dump_tensor_data/{}", FolderOf(manifest.name), found.text),
                  prefix + std::string(Stem(found.text)));
      }
      return entries.size() <= kMaxTensorsPerFile
                 ? OkStatus()
                 : OverLimit("it lists more than {} tensors", kMaxTensorsPerFile);
    }));
    if (entries.size() == before && task != "tensor") {
      return Invalid(
          "a dump of the task \"{}\" has no tensors; run msprobe with the task \"tensor\"",
          Abbreviate(task, 40));
    }
    return opened.bytes->Verify();
  }

  bool Lists(const FolderFile& file) const { return listed_.contains(file.name); }

  Entries entries;

 private:
  void AddTensor(const std::string& path, std::string name) {
    if (!listed_.insert(path).second) return;
    const auto found = by_name_.find(path);
    const FolderFile lost{path, 0, []() -> StatusOr<OpenedFile> {
                            return absl::NotFoundError("dump.json lists it, but it is not there");
                          }};
    entries.push_back(EntryOf(found != by_name_.end() ? *found->second : lost, std::move(name)));
    if (found == by_name_.end()) entries.back().offset = INT64_MAX;
  }

  absl::flat_hash_map<std::string, const FolderFile*> by_name_;
  absl::flat_hash_set<std::string> listed_;
};

StatusOr<Entries> ListMsprobe(const std::vector<FolderFile>& files, Spool& spool) {
  MsprobeDump dump(files);
  const bool several = std::ranges::count_if(files, IsManifest) > 1;
  for (const FolderFile& file : files) {
    if (IsManifest(file))
      RETURN_IF_ERROR(
          Within(ValidUtf8(file.name),
                 dump.Add(file, several ? StepAndRank(FolderOf(file.name)) : "", spool)));
  }
  NumberRepeats(dump.entries);
  for (const FolderFile& file : files) {
    if (!file.name.ends_with(".json") && !dump.Lists(file))
      dump.entries.push_back({file.name, {}, Entry::Kind::kOther});
  }
  return std::move(dump.entries);
}

// SGLang's key=value pairs, if the name has the index among them.
std::optional<std::pair<int64_t, Entry>> IndexedEntry(const FolderFile& file) {
  std::optional<int64_t> index;
  std::vector<std::string> pairs;
  std::string alias;
  for (const absl::string_view part : absl::StrSplit(Absl(Stem(BaseOf(file.name))), "___")) {
    std::string pair(part);
    if (pair.starts_with(kIndexKey)) {
      index = ParseInteger(std::string_view(pair).substr(kIndexKey.size()));
      continue;
    }
    if (pair.starts_with(kNameKey)) alias = pair.substr(kNameKey.size());
    pairs.push_back(std::move(pair));
  }
  if (!index) return std::nullopt;
  const std::string folder(FolderOf(file.name));
  Entry entry =
      EntryOf(file, folder + (pairs.size() == 1 && !alias.empty() ? alias : Join(pairs, "___")));
  entry.alias = alias.empty() ? "" : folder + alias;
  entry.payload = "value";
  return std::pair(*index, std::move(entry));
}

Listing ListPlain(const std::vector<FolderFile>& files) {
  absl::flat_hash_map<std::string_view, int> stems;
  for (const FolderFile& file : files) ++stems[Stem(file.name)];
  std::vector<std::pair<int64_t, Entry>> placed;
  size_t indexed = 0;
  size_t numbered = 0;
  for (const FolderFile& file : files) {
    if (auto entry = IndexedEntry(file)) {
      placed.push_back(*std::move(entry));
      ++indexed;
      continue;
    }
    const std::string_view name = stems[Stem(file.name)] == 1 ? Stem(file.name) : file.name;
    Entry& entry = placed.emplace_back(INT64_MAX, EntryOf(file, std::string(name))).second;
    const size_t digits = std::min(name.find_first_not_of(kDigits), name.size());
    numbered += digits > 0 ? 1 : 0;
    if (digits > 0 && digits + 1 < name.size() && (name[digits] == '_' || name[digits] == '-'))
      entry.alias = name.substr(digits + 1);
  }
  std::ranges::stable_sort(placed, {}, &std::pair<int64_t, Entry>::first);
  Listing listing{.ordered = indexed == files.size() || numbered == files.size()};
  for (auto& [index, entry] : placed) listing.entries.push_back(std::move(entry));
  NumberRepeats(listing.entries);
  return listing;
}

}  // namespace

bool MarksDump(std::string_view name) {
  return BaseOf(name) == kManifest || BaseOf(name).find(kIndexKey) != std::string_view::npos;
}

StatusOr<Listing> ListFolder(std::vector<FolderFile> files, Spool& spool) {
  if (files.empty()) return Invalid("the folder holds no file");
  RETURN_IF_ERROR(spool.Claim(kEntryBytes * std::ssize(files)));
  std::ranges::sort(files, NaturalLess, &FolderFile::name);
  Listing listing{.ordered = true};
  if (std::ranges::any_of(files, IsManifest)) {
    ASSIGN_OR_RETURN(listing.entries, Within("msprobe", ListMsprobe(files, spool)));
  } else {
    listing = ListPlain(files);
  }
  RETURN_IF_ERROR(CheckNames(listing.entries));
  return listing;
}

}  // namespace precision
