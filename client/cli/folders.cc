#include "client/cli/folders.h"

#include <array>
#include <filesystem>
#include <optional>
#include <utility>

#include "client/cpp/folder_files.h"
#include "server/core/base/text.h"
#include "server/core/formats/folder.h"
#include "server/core/operands/matching.h"
#include "server/core/standards/standard.h"
#include "server/core/tensor/inputs.h"

namespace precision {
namespace {

namespace fs = std::filesystem;

bool IsFolder(const TensorRef& ref) { return precision::IsFolder(ref.tensor.path()); }

bool WantsWholeFolders(const v1::CheckRequest& request) {
  const char* const usual = std::getenv("PRECISION_STANDARD");
  const std::string& named = request.criteria().standard();
  const v1::Selection& selection = request.selection();
  return Lowercase(Trim(named.empty() && usual != nullptr ? usual : named)) == kLayers ||
         selection.only_size() + selection.skip_size() + selection.renames_size() +
                 selection.order_size() >
             0;
}

v1::Output& Add(const std::string& name, const Inputs& refs, Case& what) {
  v1::Output& output = what.AddOutput(name, refs.at(kActual), refs.at(kGolden));
  for (const auto& [input, ref] : refs) {
    if (input > kGolden && IsGiven(ref.tensor)) what.SetInput(RoleOf(input), ref);
  }
  return output;
}

// msprobe's list of tensors stands for the folder that it is in.
void TakeDumpsFolders(Inputs& refs) {
  for (auto& [input, ref] : refs) {
    const fs::path path = ref.tensor.path();
    if (path.filename() == "dump.json") ref.tensor.set_path(path.parent_path() / ".");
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
TensorRef Unread(const Entry& entry) {
  TensorRef ref;
  ref.tensor.set_data("");
  ref.tensor.set_origin(entry.file_name);
  return ref;
}

// Unset for a tool's dump, and for a folder that cannot be listed.
std::optional<Listing> ListPlainFolder(const std::string& path, Spool& spool) {
  const StatusOr<v1::Folder> folder = ListFiles(path);
  if (!folder.ok()) return std::nullopt;
  std::vector<FolderFile> files;
  for (const v1::Folder::File& file : folder->files()) {
    if (MarksDump(file.name())) return std::nullopt;
    files.push_back(
        {file.name(), 0, [whole = path + "/" + file.name()] { return OpenFile(whole); }});
  }
  StatusOr<Listing> listing = ListFolder(std::move(files), spool);
  return listing.ok() ? std::optional(*std::move(listing)) : std::nullopt;
}

// Pairs the files as the judge would. False if the judge has more to say of the folders than that.
bool AddEachFile(const std::string& name, const Inputs& refs, Case& what) {
  SpoolSpace space({});
  Spool spool(space);
  std::array<std::optional<Listing>, kInputs> folders;
  Listings listings = {};
  for (const auto& [input, ref] : refs) {
    if (input > kBaseline && !IsFolder(ref)) continue;  // One file serves every output.
    if (!(folders[input] = ListPlainFolder(ref.tensor.path(), spool))) return false;
    listings[input] = &folders[input]->entries;
  }
  const StatusOr<Matches> matches = MatchEntries(listings);
  if (!matches.ok() || !matches->left_out.empty()) return false;
  if (!folders[kGolden]->ordered) what.request().mutable_selection()->set_unordered(true);
  for (const Match& match : matches->list) {
    const Entry* const actual = match.entries[kActual];
    const Entry* const golden = match.entries[kGolden];
    const std::string output =
        (name.empty() ? "" : name + "/") + (golden != nullptr ? golden : actual)->name;
    if (!match.paired()) {
      what.AddOutput(output, actual != nullptr ? Unread(*actual) : Absent(),
                     golden != nullptr ? Unread(*golden) : Absent());
      continue;
    }
    Inputs inside;
    for (const auto& [input, ref] : refs) {
      if (listings[input] == nullptr) inside[input] = ref;
      if (match.entries[input] != nullptr)
        inside[input] = Inside(ref, match.entries[input]->file_name);
    }
    Add(output, inside, what);
  }
  return true;
}

}  // namespace

v1::Output& AddWhole(const std::string& name, Inputs refs, Case& what) {
  TakeDumpsFolders(refs);
  for (auto& input : refs) {
    if (IsFolder(input.second)) input.second.tensor.mutable_folder();
  }
  return Add(name, refs, what);
}

void AddFilesOrFolders(const std::string& name, Inputs refs, Case& what) {
  TakeDumpsFolders(refs);
  if (!IsFolder(refs.at(kActual)) || !IsFolder(refs.at(kGolden)) ||
      WantsWholeFolders(what.request()) || !AddEachFile(name, refs, what))
    AddWhole(name, refs, what);
}

}  // namespace precision
