#include "client/cli/folders.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <utility>

#include "client/cpp/folder_files.h"
#include "server/core/base/text.h"
#include "server/core/check/inputs.h"
#include "server/core/check/matching.h"
#include "server/core/formats/folder.h"
#include "server/core/standards/standard.h"

namespace precision {
namespace {

namespace fs = std::filesystem;

using Names = std::set<std::string>;

bool IsFolder(const TensorRef& ref) { return precision::IsFolder(ref.tensor.path()); }

std::vector<std::string> InNaturalOrder(const Names& names) {
  std::vector<std::string> sorted(names.begin(), names.end());
  std::ranges::sort(sorted, NaturalLess);
  return sorted;
}

bool WantsWholeFolders(const v1::CheckRequest& request) {
  const char* const usual = std::getenv("PRECISION_STANDARD");
  const std::string& named = request.criteria().standard();
  const v1::Selection& selection = request.selection();
  return Lowercase(Trim(named.empty() && usual != nullptr ? usual : named)) == kLayers ||
         selection.only_size() + selection.skip_size() + selection.renames_size() +
                 selection.order_size() >
             0;
}

void Add(const std::string& name, const Inputs& refs, Case& what) {
  what.AddOutput(name, refs.at(kActual), refs.at(kGolden));
  for (const auto& [input, ref] : refs) {
    if (input > kGolden) what.SetInput(RoleOf(input), ref);
  }
}

void AddWhole(const std::string& name, Inputs refs, Case& what) {
  for (auto& input : refs) {
    if (IsFolder(input.second)) input.second.tensor.mutable_folder();
  }
  Add(name, refs, what);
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

void AddFilesOrFolders(const std::string& name, Inputs refs, Case& what) {
  for (auto& [input, ref] : refs) {
    // msprobe's list of tensors stands for the folder that it is in.
    const fs::path path = ref.tensor.path();
    if (path.filename() == "dump.json") ref.tensor.set_path(path.parent_path() / ".");
  }
  if (!IsFolder(refs.at(kActual)) || !IsFolder(refs.at(kGolden)) ||
      WantsWholeFolders(what.request()))
    return AddWhole(name, refs, what);
  std::map<int, Names> files;
  for (const auto& [input, ref] : refs) {
    if (input > kBaseline && !IsFolder(ref)) continue;  // One file serves every output.
    const StatusOr<v1::Folder> listed = ListFiles(ref.tensor.path());
    if (!listed.ok()) return AddUnavailable(name, refs, input, Message(listed.status()), what);
    Names& names = files[input];
    for (const v1::Folder::File& file : listed->files()) names.insert(file.name());
    if (std::ranges::any_of(names, MarksDump)) return AddWhole(name, refs, what);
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
  const auto numbered = [](const std::string& file) { return absl::ascii_isdigit(file[0]); };
  if (!std::ranges::all_of(files[kGolden], numbered))
    what.request().mutable_selection()->set_unordered(true);
  const std::string prefix = name.empty() ? "" : name + "/";
  for (const std::string& golden : InNaturalOrder(files[kGolden])) {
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
  for (const std::string& actual : InNaturalOrder(files[kActual]))
    what.AddOutput(prefix + actual, Unread(), Absent());
}

}  // namespace precision
