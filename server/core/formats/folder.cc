#include "server/core/formats/folder.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_split.h"
#include "server/core/base/escape.h"
#include "server/core/base/numbers.h"
#include "server/core/base/text.h"
#include "server/core/formats/json_walk.h"
#include "server/core/formats/text.h"

namespace precision {
namespace {

constexpr std::string_view kManifest = "dump.json";
constexpr std::string_view kIndexKey = "dump_index=";
constexpr std::string_view kNameKey = "name=";
constexpr std::string_view kDtypeKey = "computed_as=";
constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kEndings[] = {".pt",  ".pth", ".npy", ".npz", ".safetensors", ".bin",
                                         ".raw", ".dat", ".pb",  ".txt", ".csv"};
constexpr std::string_view kNoteEndings[] = {
    ".md",  ".rst", ".log", ".json", ".jsonl", ".ndjson", ".yaml",  ".yml",    ".toml",
    ".cfg", ".ini", ".xml", ".html", ".py",    ".sh",     "readme", "license", "notes"};
// These may hold numbers as well as words.
constexpr std::string_view kTextEndings[] = {".txt", ".out", ".err", "stdout", "stderr"};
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

// What `empty` gives holds whatever was in memory, and does so until a call overwrites it. A name
// is such as "Torch.empty_like.0.forward.output.0".
bool IsUninitialised(std::string_view name) {
  const std::vector<std::string_view> parts = Split(name, '.');
  const auto call = std::ranges::find(parts, "forward");
  if (call - parts.begin() < 3 || parts.end() - call < 3 || parts[0] == "Module" ||
      parts[0] == "Cell")
    return false;
  const std::string_view function = call[-2];
  if (call[1] == "output")
    return function.starts_with("empty") || function.starts_with("new_empty");
  constexpr std::string_view kOverwriting[] = {"copy_",   "fill_",   "zero_",      "uniform_",
                                               "normal_", "random_", "bernoulli_", "exponential_"};
  return call[1] == "input" && call[2] == "0" && std::ranges::count(kOverwriting, function) > 0;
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
    std::vector<std::string> typed;  // The path of the last leaf that named its dtype.
    const Dtype* dtype = nullptr;
    RETURN_IF_ERROR(WalkJson(*opened.bytes, {}, spool, [&](const JsonText& found) {
      if (found.path.size() == 1 && found.path[0] == "task") task = found.text;
      if (!found.path.empty() && found.path.back() == "dtype") {
        typed.assign(found.path.begin(), found.path.end() - 1);
        dtype = FindDtype(found.text.substr(found.text.rfind('.') + 1)).value_or(nullptr);
      }
      // -1 stands for a tensor that was not saved.
      if (found.path.size() > 2 && found.path[0] == "data" &&
          std::ranges::count(found.path.last(2), "data_name") > 0 && found.text != "-1") {
        AddTensor(
            fmt::format("{}dump_tensor_data/{}", FolderOf(manifest.name), found.text), prefix,
            Stem(found.text),
            std::ranges::equal(typed, found.path.first(found.path.size() - 1)) ? dtype : nullptr);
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
  // One whose file is not there is as if it had not been dumped.
  void AddTensor(const std::string& path, const std::string& prefix, std::string_view name,
                 const Dtype* dtype) {
    if (!listed_.insert(path).second) return;
    const auto found = by_name_.find(path);
    if (found == by_name_.end() || IsUninitialised(name)) {
      entries.push_back({prefix + std::string(name), {}, Entry::Kind::kOther});
      return;
    }
    entries.push_back(EntryOf(*found->second, prefix + std::string(name)));
    if (dtype != nullptr && dtype->is_float()) entries.back().computed_as = dtype;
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
  const Dtype* computed_as = nullptr;
  for (const absl::string_view part : absl::StrSplit(Absl(Stem(BaseOf(file.name))), "___")) {
    std::string pair(part);
    if (pair.starts_with(kIndexKey)) {
      index = ParseInteger(std::string_view(pair).substr(kIndexKey.size()));
      continue;
    }
    if (pair.starts_with(kDtypeKey)) {
      computed_as = FindDtype(pair.substr(kDtypeKey.size())).value_or(nullptr);
      if (computed_as != nullptr) continue;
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
  if (computed_as != nullptr && computed_as->is_float()) entry.computed_as = computed_as;
  return std::pair(*index, std::move(entry));
}

// By its name and its content, as a tensor may be text too, and a tool's may be JSON.
bool IsNotes(const FolderFile& file) {
  const std::string name = Lowercase(file.name);
  const auto ends_with = [&](std::string_view ending) { return name.ends_with(ending); };
  const bool may_be_tensor = std::ranges::any_of(kTextEndings, ends_with);
  if (!may_be_tensor && std::ranges::none_of(kNoteEndings, ends_with)) return false;
  const StatusOr<OpenedFile> opened = file.open();
  if (!opened.ok()) return false;
  if (opened->bytes->size() == 0) return !name.ends_with(".txt") && !name.ends_with(".out");
  const std::string head =
      opened->bytes->Fetch(0, std::min<int64_t>(256, opened->bytes->size())).value_or("");
  const Format& format = DetectFormat({*opened->bytes, head, file.name});
  if (format.name != "text" && format.name != "raw") return false;
  // One short line of words is not detected as text.
  const bool printable =
      std::ranges::all_of(head, absl::ascii_isprint) && opened->bytes->size() == std::ssize(head);
  const Wordiness counts = WordinessOf(HeadOfText(*opened->bytes).value_or(printable ? head : ""));
  return counts.in_words > (may_be_tensor ? 2 * counts.in_numbers : counts.in_numbers / 4);
}

// As SGLang's Pass00000.pt, Pass00001.pt and so on. Other numbers, such as layers' and ranks', need
// not be times.
bool IsPass(const FolderFile& file) {
  const std::string stem = Lowercase(Stem(file.name));
  std::string_view word = std::string_view(stem).substr(0, stem.find_last_not_of(kDigits) + 1);
  if (word.size() == stem.size()) return false;
  if (word.ends_with('_') || word.ends_with('-')) word.remove_suffix(1);
  return word == "pass" || word == "step";
}

Listing ListPlain(std::vector<FolderFile> files) {
  const auto notes = std::stable_partition(files.begin(), files.end(), std::not_fn(IsNotes));
  Entries others;
  for (const FolderFile& file : std::span(notes, files.end()))
    others.push_back({.name = file.name, .open = {}, .kind = Entry::Kind::kOther});
  files.erase(notes, files.end());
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
    // In out.0 and out.1 the ending is part of the name.
    const size_t dot = file.name.rfind('.');
    if (entry.alias.empty() && name == file.name && BaseOf(name).find('.') != std::string::npos &&
        name.find_first_of(kDigits, dot) == std::string::npos)
      entry.alias = name.substr(0, dot);
  }
  std::ranges::stable_sort(placed, {}, &std::pair<int64_t, Entry>::first);
  const bool passes = !files.empty() && std::ranges::all_of(files, IsPass);
  Listing listing{.ordered = indexed == files.size() || numbered == files.size() || passes,
                  .passes = passes};
  for (auto& [index, entry] : placed) listing.entries.push_back(std::move(entry));
  NumberRepeats(listing.entries);
  listing.entries.insert(listing.entries.end(), others.begin(), others.end());
  return listing;
}

}  // namespace

bool MarksDump(std::string_view name) {
  return BaseOf(name) == kManifest || BaseOf(name).find(kIndexKey) != std::string_view::npos;
}

std::string WithEnding(std::string_view name, std::string_view path) {
  const std::string_view file = BaseOf(path);
  const std::string_view stem = Stem(file);
  const size_t at = fmt::format("/{}/", name).rfind(fmt::format("/{}/", stem));
  std::string spelt(name);
  return at == std::string::npos || stem.empty() ? spelt : spelt.replace(at, stem.size(), file);
}

StatusOr<Listing> ListFolder(std::vector<FolderFile> files, Spool& spool) {
  if (files.empty()) return Invalid("the folder holds no file");
  RETURN_IF_ERROR(spool.memory().Claim(kEntryBytes * std::ssize(files)));
  std::ranges::sort(files, NaturalLess, &FolderFile::name);
  Listing listing{.ordered = true};
  if (std::ranges::any_of(files, IsManifest)) {
    ASSIGN_OR_RETURN(listing.entries, Within("msprobe", ListMsprobe(files, spool)));
  } else {
    listing = ListPlain(std::move(files));
  }
  RETURN_IF_ERROR(CheckNames(listing.entries));
  return listing;
}

}  // namespace precision
