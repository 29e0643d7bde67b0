#include "server/service/access/project_roots.h"

namespace precision {

StatusOr<ProjectRoots> ProjectRoots::Create(const std::vector<std::string>& common,
                                            const std::vector<std::string>& given) {
  ProjectRoots roots;
  ASSIGN_OR_RETURN(roots.common_, DataRoots::Create(common));
  for (const std::string& one : given) {
    const size_t equals = one.find('=');
    if (equals == std::string::npos)
      return Invalid("--project-root {}: it is not PROJECT=DIR", one);
    RETURN_IF_ERROR(Within("--project-root", CheckProjectPattern(one.substr(0, equals))));
    ASSIGN_OR_RETURN(DataRoots folder, DataRoots::Create({one.substr(equals + 1)}));
    roots.given_.emplace_back(one.substr(0, equals), std::move(folder));
  }
  return roots;
}

StatusOr<OpenedFile> ProjectRoots::Open(const Principal& who, const std::string& project,
                                        const std::string& path) const {
  StatusOr<OpenedFile> file = absl::PermissionDeniedError(
      "this server reads no paths for the project; start it with --project-root, or send the "
      "bytes");
  const auto settles = [&](const DataRoots& roots) {
    file = roots.Open(path);
    return !absl::IsPermissionDenied(file.status());
  };
  if (!who.confined() && settles(common_)) return file;
  for (const auto& [pattern, roots] : given_) {
    if (MatchesProject(pattern, project) && settles(roots)) break;
  }
  return file;
}

}  // namespace precision
