// Which of the server's folders a check may read.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "server/core/tensor/file_source.h"
#include "server/service/access/principal.h"

namespace precision {

// Immutable, so safe from any thread.
class ProjectRoots {
 public:
  // `common` are for callers that are not confined. Each of `given` is "PATTERN=FOLDER".
  static StatusOr<ProjectRoots> Create(const std::vector<std::string>& common,
                                       const std::vector<std::string>& given);

  // As DataRoots::Open, for a check of `project`, which the caller has.
  StatusOr<OpenedFile> Open(const Principal& who, const std::string& project,
                            const std::string& path) const;

 private:
  DataRoots common_;
  std::vector<std::pair<std::string, DataRoots>> given_;
};

}  // namespace precision
