#include "client/cpp/kept_inputs.h"

#include <filesystem>
#include <map>
#include <string>

#include "client/cpp/folder_files.h"
#include "client/cpp/uploads.h"
#include "server/core/base/escape.h"
#include "server/core/base/numbers.h"

namespace precision {
namespace {

namespace fs = std::filesystem;

// The paths by their names, with each folder's files in its place. One that cannot be listed stays,
// and so is not kept.
std::map<std::string, std::string> EachFile(const Case& what) {
  std::map<std::string, std::string> files;
  for (const auto& [name, path] : what.input_files()) {
    const StatusOr<v1::Folder> folder = IsFolder(path) ? ListFiles(path) : Invalid("a file");
    if (!folder.ok()) {
      files.emplace(name, path);
      continue;
    }
    for (const v1::Folder::File& file : folder->files())
      files.emplace((fs::path(name) / file.name()).lexically_normal(),
                    fs::path(path) / file.name());
  }
  return files;
}

StatusOr<std::string> Store(const Client::Connection& connection,
                            Client::Connection::Deadline deadline, const std::string& path) {
  ASSIGN_OR_RETURN(const OpenedFile file, OpenFile(path));
  return StoreFile(connection, deadline, file.bytes->size(),
                   [&](TakeChunk take) { return ReadChunks(*file.bytes, take); });
}

}  // namespace

Status KeepInputFiles(const Client::Connection& connection, Client::Connection::Deadline deadline,
                      const Case& what, v1::CheckRequest& kept, v1::CheckReport& report) {
  Status first_fault;
  int faults = 0;
  for (const auto& [name, path] : EachFile(what)) {
    const StatusOr<std::string> digest = Within(name, Store(connection, deadline, path));
    if (!digest.ok() && !CannotStore(digest.status())) return digest.status();
    v1::InputFile& file = *kept.add_input_files();
    file.set_name(name);
    file.set_sha256(digest.value_or(""));
    first_fault.Update(digest.status());
    faults += digest.ok() ? 0 : 1;
  }
  if (faults > 0) {
    report.add_notes(fmt::format("{} of {} could not be kept: {}", faults,
                                 Counted(kept.input_files_size(), "input file"),
                                 ValidUtf8(Message(first_fault))));
  }
  return OkStatus();
}

}  // namespace precision
