#include "client/cli/folders.h"

#include <filesystem>
#include <map>
#include <set>
#include <utility>

#include "server/core/check/inputs.h"
#include "server/core/check/matching.h"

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

void Add(const std::string& name, const Inputs& refs, Case& what) {
  what.AddOutput(name, refs.at(kActual), refs.at(kGolden));
  for (const auto& [input, ref] : refs) {
    if (input > kGolden) what.SetInput(RoleOf(input), ref);
  }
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

void AddUnavailable(const std::string& name, Inputs refs, int input, const std::string& why,
                    Case& what) {
  refs[input].tensor.set_origin(refs[input].tensor.path());
  refs[input].tensor.set_unavailable(why);
  Add(name, refs, what);
}

}  // namespace

void AddFilesOrFolders(const std::string& name, const Inputs& refs, Case& what) {
  if (!IsFolder(refs.at(kActual)) || !IsFolder(refs.at(kGolden))) return Add(name, refs, what);
  std::map<int, Names> files;
  for (const auto& [input, ref] : refs) {
    if (input > kBaseline && !IsFolder(ref)) continue;  // One file serves every output.
    StatusOr<Names> listed = ListFiles(ref.tensor.path());
    if (!listed.ok()) return AddUnavailable(name, refs, input, Message(listed.status()), what);
    files[input] = *std::move(listed);
  }
  std::map<int, std::map<std::string, std::string>> partners;
  for (const auto& [input, names] : files) partners[input] = MatchFileNames(files[kGolden], names);
  if (partners[kActual].empty()) {
    return AddUnavailable(
        name, refs, kActual,
        fmt::format("none of its {} files is named like one of the {} in {}", files[kActual].size(),
                    files[kGolden].size(), refs.at(kGolden).tensor.path()),
        what);
  }
  const std::string prefix = name.empty() ? "" : name + "/";
  for (const std::string& golden : files[kGolden]) {
    if (!partners[kActual].contains(golden)) {
      what.AddOutput(prefix + golden, Absent(), Unread());
      continue;
    }
    Inputs inside = refs;
    for (auto& [input, names] : partners)
      inside[input] = Inside(refs.at(input), names.try_emplace(golden, golden).first->second);
    Add(prefix + golden, inside, what);
    files[kActual].erase(partners[kActual][golden]);
  }
  for (const std::string& actual : files[kActual])
    what.AddOutput(prefix + actual, Unread(), Absent());
}

}  // namespace precision
