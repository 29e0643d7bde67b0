#include "server/service/goldens/caller_goldens.h"

#include <algorithm>
#include <string_view>
#include <vector>

#include "server/core/base/text.h"
#include "server/core/tensor/inputs.h"

namespace precision {
namespace {

// An owner is one of these, and then a name, or patterns with spaces between them.
constexpr std::string_view kProject = "project ";
constexpr std::string_view kPatterns = "patterns ";

bool Covers(const Principal& who, std::string_view owner) {
  if (owner.starts_with(kProject)) return who.Has(owner.substr(kProject.size()));
  return owner.starts_with(kPatterns) &&
         std::ranges::all_of(Split(owner.substr(kPatterns.size()), ' '), [&](std::string_view one) {
           return std::ranges::count(who.projects, one) > 0 ||
                  (one.find_first_of("*?") == std::string_view::npos && who.Has(one));
         });
}

}  // namespace

StatusOr<bool> CallerGoldens::MayUse(const std::string& digest) const {
  if (!who_.confined()) return true;
  ASSIGN_OR_RETURN(const std::vector<std::string> owners, store_.Owners(digest));
  return std::ranges::any_of(owners, [&](const std::string& one) { return Covers(who_, one); });
}

StatusOr<bool> CallerGoldens::Contains(const std::string& digest) const {
  ASSIGN_OR_RETURN(const bool allowed, MayUse(digest));
  return allowed ? store_.Contains(digest) : false;
}

bool CallerGoldens::Holds(const std::string& digest) const {
  return MayUse(digest).value_or(false) && store_.Holds(digest);
}

StatusOr<OpenedFile> CallerGoldens::Open(const std::string& digest) const {
  ASSIGN_OR_RETURN(const bool allowed, MayUse(digest));
  return allowed ? store_.Open(digest) : GoldenStore::Missing(digest);
}

Status CallerGoldens::Add(const std::string& digest, int64_t size,
                          const GoldenStore::NextBytes& next) const {
  RETURN_IF_ERROR(store_.Add(digest, size, next));
  return who_.confined()
             ? store_.AddOwner(digest, std::string(kPatterns) + Join(who_.projects, " "))
             : OkStatus();
}

Status CallerGoldens::Share(const std::string& digest, const std::string& project) const {
  ASSIGN_OR_RETURN(const bool allowed, MayUse(digest));
  if (!allowed) return GoldenStore::Missing(digest);
  // A server with no tokens has no owners. One with a full disk still judges.
  if (!who_.name.empty() && store_.Holds(digest))
    store_.AddOwner(digest, std::string(kProject) + project).IgnoreError();
  return OkStatus();
}

std::set<std::string> DigestsOf(const v1::CheckRequest& request) {
  std::set<std::string> digests;
  for (const v1::Output& output : request.outputs()) {
    for (const int input : InputsOf(output)) {
      if (TensorOf(output, input).has_sha256()) digests.insert(TensorOf(output, input).sha256());
    }
  }
  for (const v1::InputFile& file : request.input_files()) {
    if (!file.sha256().empty()) digests.insert(file.sha256());
  }
  return digests;
}

}  // namespace precision
