// Files from torch.save: a zip archive with a pickle that describes tensors, and their storages.

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "server/core/formats/format.h"
#include "server/core/formats/pickle.h"
#include "server/core/formats/torch_objects.h"
#include "server/core/formats/zip.h"

namespace precision {
namespace {

constexpr std::string_view kPickleName = "data.pkl";
// The pickled number that the format from before PyTorch 1.6 starts with.
constexpr std::string_view kLegacyMagic = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20";

bool IsLegacy(std::string_view head) {
  return head.starts_with('\x80') && head.substr(0, 20).find(kLegacyMagic) != std::string::npos;
}

struct Archive {
  SourcePtr file;
  Spool* spool;
  std::map<std::string, ZipMember> members = {};  // By name below the top folder.
  bool big_endian = false;

  StatusOr<SourcePtr> Open(const std::string& name) const {
    const auto member = members.find(name);
    if (member == members.end()) return Invalid("the archive has no {}", name);
    return OpenZipMember(file, member->second, *spool);
  }

  StatusOr<std::string> Read(const std::string& name, MemoryLoan& loan) const {
    ASSIGN_OR_RETURN(const SourcePtr source, Open(name));
    if (source->size() > kMaxHeaderBytes)
      return OverLimit("{} is over {} bytes", name, kMaxHeaderBytes);
    RETURN_IF_ERROR(loan.Add(source->size()));
    return source->Fetch(0, source->size());
  }

  StatusOr<StoredTensor> OpenView(const TorchView& view) const {
    ASSIGN_OR_RETURN(const SourcePtr storage, Open("data/" + view.storage));
    const int64_t offset = std::min(view.offset, storage->size());
    StoredTensor tensor{Slice(storage, offset, storage->size() - offset), view.dtype, view.shape,
                        Layout{view.strides, big_endian}};
    RETURN_IF_ERROR(CheckComplete(tensor));
    return tensor;
  }
};

const ZipMember* FindPickle(const std::vector<ZipMember>& members) {
  const ZipMember* best = nullptr;
  for (const ZipMember& member : members) {
    if (member.name != kPickleName && !member.name.ends_with("/data.pkl")) continue;
    if (best == nullptr || member.name.size() < best->name.size()) best = &member;
  }
  return best;
}

StatusOr<Entries> List(const SourcePtr& file, Spool& spool) {
  ASSIGN_OR_RETURN(const std::string head, file->Fetch(0, std::min<int64_t>(file->size(), 20)));
  if (IsLegacy(head)) {
    return Invalid(
        "this is the legacy format from before PyTorch 1.6; load it and torch.save it again "
        "without _use_new_zipfile_serialization=False");
  }
  ASSIGN_OR_RETURN(const std::vector<ZipMember> members, ListZip(*file));
  const ZipMember* const main = FindPickle(members);
  if (main == nullptr) return Invalid("the archive has no data.pkl");
  const std::string folder = main->name.substr(0, main->name.size() - kPickleName.size());
  const auto archive = std::make_shared<Archive>(Archive{file, &spool});
  for (const ZipMember& member : members) {
    if (member.name.starts_with(folder))
      archive->members[member.name.substr(folder.size())] = member;
  }
  if (archive->members.contains("constants.pkl")) {
    return Invalid(
        "this is a TorchScript archive; load it with torch.jit.load and torch.save its "
        "state_dict()");
  }
  MemoryLoan loan(spool.memory());
  if (archive->members.contains("byteorder")) {
    ASSIGN_OR_RETURN(const std::string order, archive->Read("byteorder", loan));
    archive->big_endian = order == "big";
  }
  ASSIGN_OR_RETURN(const std::string bytes, archive->Read(std::string(kPickleName), loan));
  Pickle pickle;
  if (const Status parsed = ParsePickle(bytes, loan, pickle); !parsed.ok()) {
    return absl::IsResourceExhausted(parsed)
               ? OverLimit("{}; save long lists of numbers as tensors", Message(parsed))
               : parsed;
  }
  return FindObjects(*pickle.root, loan,
                     [archive](const TorchView& view) { return archive->OpenView(view); });
}

bool Matches(const Probe& probe) {
  if (!StartsAsZip(probe.head)) return IsLegacy(probe.head);
  const StatusOr<std::vector<ZipMember>> members = ListZip(probe.file);
  return members.ok() ? FindPickle(*members) != nullptr
                      : probe.head.find(kPickleName) != std::string_view::npos;
}

}  // namespace

Format TorchFormat() {
  return {"torch", "A torch.save archive, read as data with nothing executed.", Matches, List,
          true};
}

}  // namespace precision
