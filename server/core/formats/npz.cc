#include <string>
#include <string_view>
#include <vector>

#include "server/core/formats/npy.h"
#include "server/core/formats/zip.h"

namespace precision {
namespace {

StatusOr<Entries> List(const SourcePtr& file, Spool& spool) {
  ASSIGN_OR_RETURN(const std::vector<ZipMember> members, ListZip(*file));
  Entries entries;
  for (const ZipMember& member : members) {
    std::string_view name = member.name;
    if (name.ends_with(".npy")) name.remove_suffix(4);
    entries.push_back({std::string(name), [file, member, &spool]() -> StatusOr<StoredTensor> {
                         ASSIGN_OR_RETURN(const SourcePtr npy, OpenZipMember(file, member, spool));
                         return ReadNpy(npy);
                       }});
  }
  return entries;
}

}  // namespace

Format NpzFormat() {
  return {"npz", "Named NumPy arrays in a zip archive, stored or deflated.",
          [](const Probe& probe) { return StartsAsZip(probe.head); }, List, true};
}

}  // namespace precision
