#include "client/cli/folders.h"

#include <filesystem>
#include <set>

#include "server/check/naming.h"

namespace precision {
namespace {

namespace fs = std::filesystem;

using Names = std::set<std::string>;

bool IsFolder(const TensorRef& ref) {
  std::error_code error;
  return fs::is_directory(ref.tensor.path(), error);
}

// A folder that cannot be listed in full is an error: a golden left out could hide a missing
// actual.
StatusOr<Names> ListFiles(const fs::path& folder) {
  Names names;
  std::error_code error;
  fs::recursive_directory_iterator entry(folder, fs::directory_options::follow_directory_symlink,
                                         error);
  for (; !error && entry != fs::recursive_directory_iterator(); entry.increment(error)) {
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
      continue;
    }
    std::error_code kind_error;
    const bool is_folder = entry->is_directory(kind_error);
    if (kind_error == std::errc::too_many_symbolic_link_levels)
      return FileError(kind_error.value());
    if (!is_folder) names.insert(entry->path().lexically_relative(folder));
  }
  if (error) return FileError(error.value());
  return names;
}

// For each golden that has one, its counterpart among `others`.
std::map<std::string, std::string> Pair(const Names& goldens, const Names& others) {
  std::map<std::string, std::string> pairs;
  std::map<fs::path, std::array<std::vector<std::string>, 2>> by_stem;
  for (const std::string& name : goldens) {
    if (others.contains(name)) {
      pairs[name] = name;
    } else {
      by_stem[fs::path(name).replace_extension()][0].push_back(name);
    }
  }
  for (const std::string& name : others) {
    if (!goldens.contains(name)) by_stem[fs::path(name).replace_extension()][1].push_back(name);
  }
  for (const auto& [stem, sides] : by_stem) {
    // In out.0 and out.1 the ending is part of the name.
    const auto is_type = [](const fs::path& name) {
      const std::string ending = name.extension();
      return ending.find_first_of("0123456789") == std::string::npos;
    };
    if (sides[0].size() == 1 && sides[1].size() == 1 && is_type(sides[0][0]) &&
        is_type(sides[1][0])) {
      pairs[sides[0][0]] = sides[1][0];
    }
  }
  return pairs;
}

void Add(const std::string& name, const std::vector<TensorRef>& refs, Case& what) {
  what.AddOutput(name, refs[kActual], refs[kGolden],
                 refs.size() > kBaseline ? std::optional(refs[kBaseline]) : std::nullopt);
}

TensorRef Inside(TensorRef folder, const std::string& file) {
  folder.tensor.set_path(fs::path(folder.tensor.path()) / file);
  return folder;
}

TensorRef Absent() {
  TensorRef ref;
  ref.tensor.set_absent(true);
  return ref;
}

// Stands for a file that has no counterpart, and so need not be sent.
TensorRef Unread() {
  TensorRef ref;
  ref.tensor.set_data("");
  return ref;
}

void AddUnavailable(const std::string& name, std::vector<TensorRef> refs, size_t role,
                    const std::string& why, Case& what) {
  refs[role].tensor.set_origin(refs[role].tensor.path());
  refs[role].tensor.set_unavailable(why);
  Add(name, refs, what);
}

}  // namespace

void AddFilesOrFolders(const std::string& name, const std::vector<TensorRef>& refs, Case& what) {
  if (!IsFolder(refs[kActual]) || !IsFolder(refs[kGolden])) return Add(name, refs, what);
  std::array<Names, kRoles> files;
  for (size_t role = 0; role < refs.size(); ++role) {
    StatusOr<Names> listed = ListFiles(refs[role].tensor.path());
    if (!listed.ok()) return AddUnavailable(name, refs, role, Message(listed.status()), what);
    files[role] = *std::move(listed);
  }
  const auto actuals = Pair(files[kGolden], files[kActual]);
  auto baselines = Pair(files[kGolden], files[kBaseline]);
  if (actuals.empty()) {
    return AddUnavailable(
        name, refs, kActual,
        fmt::format("none of its {} files is named like one of the {} in {}", files[kActual].size(),
                    files[kGolden].size(), refs[kGolden].tensor.path()),
        what);
  }
  const std::string prefix = name.empty() ? "" : name + "/";
  for (const std::string& golden : files[kGolden]) {
    const auto actual = actuals.find(golden);
    if (actual == actuals.end()) {
      Add(prefix + golden, {Absent(), Unread()}, what);
      continue;
    }
    std::vector<TensorRef> pair = {Inside(refs[kActual], actual->second),
                                   Inside(refs[kGolden], golden)};
    if (refs.size() > kBaseline)
      pair.push_back(Inside(refs[kBaseline], baselines.try_emplace(golden, golden).first->second));
    Add(prefix + golden, pair, what);
    files[kActual].erase(actual->second);
  }
  for (const std::string& actual : files[kActual]) Add(prefix + actual, {Unread(), Absent()}, what);
}

}  // namespace precision
